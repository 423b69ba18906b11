package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"filippo.io/age"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

// obtain makes a request with a one-time key, and returns its grant, which is nil when there is nothing to fetch.
func (a *app) obtain(
	ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec,
) (*v1alpha1.TerraformRequest, *v1alpha1.Grant, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, nil, err
	}
	spec.Recipient = identity.Recipient().String()
	request, err := a.ask(ctx, object, spec)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.timeout, readPatience))
	defer cancel()
	if err := a.await(ctx, request, func(s v1alpha1.RequestStatus) bool {
		return s.Grant != nil
	}); err != nil || request.Status.Grant == nil {
		return request, nil, err
	}
	grant, err := crypto.OpenJSON[*v1alpha1.Grant](request.Status.Grant, identity)
	return request, grant, err
}

// read passes what a read request grants to use, if it grants anything.
func (a *app) read(
	ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec, use func(io.Reader) error,
) (v1alpha1.RequestStatus, error) {
	request, grant, err := a.obtain(ctx, object, spec)
	if err != nil {
		return v1alpha1.RequestStatus{}, err
	}
	if grant == nil {
		return request.Status, nil
	}
	response, err := a.download(ctx, grant)
	if err != nil {
		return request.Status, err
	}
	defer response.Body.Close()
	file, err := crypto.Receive(response.Body, grant.Size)
	if err != nil {
		return request.Status, fmt.Errorf("reading from the store: %w", err)
	}
	defer file.Close()
	if file.Digest() != grant.Digest {
		return request.Status, errors.New("the store sent something other than what the dispatcher verified")
	}
	zipped, err := file.Open(crypto.FileKey(grant.FileKey).Identity())
	if err != nil {
		return request.Status, err
	}
	return request.Status, job.Decompress(zipped, use)
}

func (a *app) download(ctx context.Context, grant *v1alpha1.Grant) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, grant.URL, nil)
	if err != nil {
		return nil, errors.New("the grant holds no valid URL")
	}
	return a.transfer(request, grant.CA)
}

func (a *app) upload(ctx context.Context, grant *v1alpha1.Grant, file *crypto.File) error {
	request, err := file.Upload(ctx, grant.URL, grant.Headers)
	if err != nil {
		return err
	}
	response, err := a.transfer(request, grant.CA)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// transfer sends a request to the store. Its errors never hold the URL.
func (a *app) transfer(request *http.Request, ca []byte) (*http.Response, error) {
	transport, err := crypto.NewTransport(ca)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	if serviceHost.MatchString(request.URL.Hostname()) {
		transport.DialContext, transport.Proxy = a.dialStore, nil
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the store at %s: %w", request.URL.Host, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the store at %s answered %s", request.URL.Host, response.Status),
			response.Body.Close())
	}
	return response, nil
}

func readJSON[T any](
	ctx context.Context, a *app, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec,
) (entries []T, err error) {
	_, err = a.read(ctx, object, spec, func(r io.Reader) error { return json.NewDecoder(r).Decode(&entries) })
	return append([]T{}, entries...), err
}
