package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

// maxOutput is the most that a presigned PUT can carry.
const maxOutput = 5 << 30

// errForged marks an output that the run did not write, or not under that name.
var errForged = errors.New("not written by the run")

// runOutputs reads what a run wrote. The run's recipient was only ever in its order, so what its identity opens was
// not made by whoever can write the bucket.
type runOutputs struct {
	ledger   *store.Ledger
	run      string
	identity *age.X25519Identity
}

func (p *pass) outputsFor(run string) (runOutputs, error) {
	identity, err := age.ParseX25519Identity(p.notes().Identities[run])
	if err != nil {
		return runOutputs{}, fmt.Errorf("the newest record lacks the identity of run %s", run)
	}
	return runOutputs{p.ledger, run, identity}, nil
}

// ref returns the reference to an output that a result or marker lists, or zero.
func (o runOutputs) ref(listed map[job.OutputName]job.Stored, name job.OutputName) store.Ref {
	stored, present := listed[name]
	if !present {
		return store.Ref{}
	}
	return store.Ref{
		Key:         store.RunKey(o.run, string(name)),
		Digest:      job.OneLine(stored.Digest, 64),
		Size:        stored.Size,
		Fingerprint: o.ledger.Fingerprint(stored.Content),
	}
}

// fetch returns store.ErrNotFound, errForged, or a failure of the store. An empty digest accepts any.
func (o runOutputs) fetch(ctx context.Context, name job.OutputName, digest string, limit int64) (*crypto.File, error) {
	file, err := o.ledger.FetchUnverified(ctx, store.RunKey(o.run, string(name)), limit)
	if store.IsDamage(err) {
		return nil, errForged
	}
	if err == nil && digest != "" && file.Digest() != digest {
		file.Close()
		return nil, errForged
	}
	return file, err
}

// read passes an output's plaintext to use. If that fails for any reason but the local disk, the output is forged.
func (o runOutputs) read(
	ctx context.Context, name job.OutputName, digest string, limit int64, use func(io.Reader) error,
) error {
	file, err := o.fetch(ctx, name, digest, limit)
	if err != nil {
		return err
	}
	defer file.Close()
	plaintext, err := file.Open(o.identity)
	if err == nil {
		err = use(plaintext)
	}
	if err != nil && !errors.Is(err, crypto.ErrSpool) {
		return fmt.Errorf("%w: %v", errForged, err) //nolint:errorlint // Only the verdict matters.
	}
	return err
}

// absent reports an output that is missing or forged, as opposed to one that could not be read.
func absent(err error) bool { return errors.Is(err, store.ErrNotFound) || errors.Is(err, errForged) }

func readDocument[D job.Document](ctx context.Context, o runOutputs, name job.OutputName) (document *D, err error) {
	err = o.read(ctx, name, "", job.MaxDocument, func(plaintext io.Reader) (err error) {
		document, err = job.ReadDocument[D](plaintext, job.NewHeader(o.run, name))
		return err
	})
	return document, err
}

// fence writes a claim or marker that names no pod, so that no pod can. It returns store.ErrExists if one was first.
func (o runOutputs) fence(ctx context.Context, name job.OutputName) error {
	file, err := crypto.Seal([]age.Recipient{o.identity.Recipient()}, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(job.NewHeader(o.run, name))
	})
	if err != nil {
		return err
	}
	defer file.Close()
	return o.ledger.Create(ctx, store.RunKey(o.run, string(name)), file)
}

// log returns the log as far as it was uploaded, with the ids that it reports.
func (o runOutputs) log(ctx context.Context) (store.Ref, map[string]string, error) {
	file, err := o.fetch(ctx, job.OutputLog, "", 2*job.MaxLogSize)
	if err != nil {
		return store.Ref{}, nil, err
	}
	defer file.Close()
	plaintext, err := file.Open(o.identity)
	if err != nil {
		return store.Ref{}, nil, errForged
	}
	ids, err := job.CreatedIDs(plaintext)
	if err != nil {
		return store.Ref{}, nil, errForged
	}
	return store.Ref{
		Key:         store.RunKey(o.run, string(job.OutputLog)),
		Digest:      file.Digest(),
		Size:        file.Size(),
		Fingerprint: o.ledger.Fingerprint(file.Digest()),
	}, ids, nil
}
