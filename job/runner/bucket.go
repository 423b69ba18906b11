package runner

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"filippo.io/age"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/job"
)

// patience is how long the store may fail while the Job holds nothing that would be lost.
const patience = 45 * time.Second

var errTaken = errors.New("another writer was first")

// A bucket moves age files through the URLs of the order. It reads the order again at each attempt, since the
// dispatcher renews them.
type bucket struct {
	orderFile  string
	client     *http.Client
	recipients []age.Recipient
	log        *runLog

	mu      sync.Mutex
	order   job.Order
	outputs map[job.OutputName]job.Stored
}

func newBucket(orderFile string, order job.Order, log *runLog) (*bucket, error) {
	recipients, err := crypto.ParseRecipients(order.Recipients...)
	if err != nil {
		return nil, err
	}
	transport, err := crypto.NewTransport(order.CA)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &bucket{orderFile: orderFile, order: order, client: client, recipients: recipients, log: log, outputs: map[job.OutputName]job.Stored{}}, nil
}

func (b *bucket) newestOrder() job.Order {
	order, err := readOrder(b.orderFile)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && order.Run == b.order.Run {
		b.order = order
	}
	return b.order
}

// stored lists the outputs so far.
func (b *bucket) stored() map[job.OutputName]job.Stored {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.outputs)
}

// read passes the plaintext of an input to use, after its digest was checked. An absent input is skipped.
func (b *bucket) read(ctx context.Context, name job.InputName, use func(io.Reader) error) error {
	input, present := b.newestOrder().Inputs[name]
	if !present {
		return nil
	}
	var file *crypto.File
	err := b.retry(ctx, "fetch the "+string(name), patience, func(order job.Order) (err error) {
		file, err = b.download(ctx, order.Inputs[name].URL, input.Size)
		return err
	})
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Digest() != input.Digest {
		return fail(job.ReasonInputUnavailable, "the %s in the bucket is not the one that was ordered", name)
	}
	plaintext, err := file.Open(input.Key.Identity())
	if err != nil {
		return fail(job.ReasonInputUnavailable, "the order's key does not open the %s", name)
	}
	return use(plaintext)
}

// stream is read without the wait for the whole download, and without retries. The digest is checked last, so on an
// error the caller must throw away what use made, and until then must not run it.
func (b *bucket) stream(ctx context.Context, input job.Input, use func(io.Reader) error) error {
	body, err := b.get(ctx, input.URL)
	if err != nil {
		return err
	}
	defer body.Close()
	digest := sha256.New()
	ciphertext := bufio.NewReaderSize(io.TeeReader(io.LimitReader(body, input.Size), digest), 1<<20)
	plaintext, err := age.Decrypt(ciphertext, input.Key.Identity())
	if err != nil {
		return errors.New("the order's key does not open it")
	}
	if err := use(plaintext); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, ciphertext); err != nil || hex.EncodeToString(digest.Sum(nil)) != input.Digest {
		return errors.New("it is not what was ordered")
	}
	return nil
}

// put stores an output, trying until ctx ends. It returns errTaken when a write-once key holds another's bytes.
func (b *bucket) put(ctx context.Context, name job.OutputName, write func(io.Writer) error) error {
	return b.putWithin(ctx, name, 0, write)
}

// putBriefly is put for outputs that are not worth waiting for.
func (b *bucket) putBriefly(ctx context.Context, name job.OutputName, write func(io.Writer) error) error {
	return b.putWithin(ctx, name, patience, write)
}

func (b *bucket) putWithin(ctx context.Context, name job.OutputName, limit time.Duration, write func(io.Writer) error) error {
	file, err := crypto.Seal(b.recipients, write)
	if err != nil {
		return err
	}
	defer file.Close()
	err = b.retry(ctx, "store "+string(name), limit, func(order job.Order) error { return b.upload(ctx, order.Outputs[name], file) })
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outputs[name] = job.Stored{Digest: file.Digest(), Size: file.Size(), Content: file.ContentDigest()}
	return nil
}

// retry repeats attempt until it succeeds, fails for a known reason, or limit has passed. A zero limit is none.
func (b *bucket) retry(ctx context.Context, what string, limit time.Duration, attempt func(job.Order) error) error {
	start, told := time.Now(), time.Time{}
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, 2*time.Second) {
		err := attempt(b.newestOrder())
		if err == nil || errors.Is(err, errTaken) || reasonOf(err) != job.ReasonJobFailed {
			return err
		}
		if ctx.Err() != nil || (limit > 0 && time.Since(start) > limit) {
			return fail(job.ReasonStoreUnavailable, "it could not %s: %v; check that pods reach the store", what, err)
		}
		if time.Since(told) > time.Minute {
			told = time.Now()
			b.log.Notef("Cannot %s yet: %v. Trying again.", what, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

func (b *bucket) get(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	response, err := b.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fail(job.ReasonInputUnavailable, "an object of its order is missing from the bucket")
	}
	return nil, refusal(response)
}

func (b *bucket) download(ctx context.Context, address string, size int64) (*crypto.File, error) {
	body, err := b.get(ctx, address)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	file, err := crypto.Receive(body, size)
	if errors.Is(err, crypto.ErrTooLarge) {
		return crypto.Receive(http.NoBody, 0) // No digest that is expected is that of nothing.
	}
	return file, err
}

func (b *bucket) upload(ctx context.Context, output job.Output, file *crypto.File) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, output.URL, file.Ciphertext())
	if err != nil {
		return withoutURL(err)
	}
	request.ContentLength = file.Size()
	request.Header.Set("Content-MD5", file.ContentMD5())
	for name, value := range output.Headers {
		request.Header.Set(name, value)
	}
	response, err := b.client.Do(request)
	if err != nil {
		// A store may refuse a large write-once PUT by closing the connection before the body is sent.
		if own, readErr := b.holds(ctx, output, file); readErr == nil {
			return takenUnless(own)
		}
		return withoutURL(err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusPreconditionFailed:
		own, err := b.holds(ctx, output, file)
		if err != nil {
			return fmt.Errorf("it is written, and cannot be read back: %v", err) //nolint:errorlint // Retry, whatever the reason.
		}
		return takenUnless(own)
	}
	return refusal(response)
}

// holds reports whether a write-once output holds exactly file.
func (b *bucket) holds(ctx context.Context, output job.Output, file *crypto.File) (bool, error) {
	if output.ReadURL == "" {
		return false, errors.ErrUnsupported
	}
	stored, err := b.download(ctx, output.ReadURL, file.Size())
	if err != nil {
		return false, err
	}
	defer stored.Close()
	return stored.Digest() == file.Digest(), nil
}

func takenUnless(own bool) error {
	if own {
		return nil
	}
	return errTaken
}

var s3ErrorCode = regexp.MustCompile(`<Code>(\w+)</Code>`)

// refusal keeps only the code of an S3 error, since the rest may repeat the signature.
func refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if code := s3ErrorCode.FindSubmatch(body); code != nil {
		return fmt.Errorf("the store answered %d %s", response.StatusCode, code[1])
	}
	return fmt.Errorf("the store answered %d", response.StatusCode)
}

func withoutURL(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

func asJSON[T any](value T) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(value) }
}

func fromJSON[T any](value *T) func(io.Reader) error {
	return func(r io.Reader) error { return json.NewDecoder(r).Decode(value) }
}

func gzipped(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		return job.Compress(w, func(zipped io.Writer) error {
			_, err := zipped.Write(content)
			return err
		})
	}
}
