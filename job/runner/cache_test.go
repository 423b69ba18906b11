package runner

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"testing"

	"filippo.io/age"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/job"
)

func TestOnlyADamagedProviderIsDroppedFromTheCache(t *testing.T) {
	folder := t.TempDir()
	identity, err := age.GenerateX25519Identity()
	if err := errors.Join(err, os.WriteFile(filepath.Join(folder, "provider"), []byte("program"), 0o700)); err != nil {
		t.Fatal(err)
	}
	file, err := crypto.Seal([]age.Recipient{identity.Recipient()}, packProvider(folder))
	if err != nil {
		t.Fatal(err)
	}
	key, _ := file.Key(identity)
	whole, _ := io.ReadAll(file.Ciphertext())
	for name, c := range map[string]struct {
		status, length  int
		body            []byte
		fetched, broken int
	}{
		"whole":       {status: http.StatusOK, length: len(whole), body: whole, fetched: 1},
		"truncated":   {status: http.StatusOK, length: len(whole) - 1, body: whole[:len(whole)-1], broken: 1},
		"missing":     {status: http.StatusNotFound, broken: 1},
		"broken off":  {status: http.StatusOK, length: len(whole), body: whole[:len(whole)-1]},
		"expired URL": {status: http.StatusForbidden},
	} {
		r, ctx := runAgainst(t, func(reply http.ResponseWriter, _ *http.Request) {
			reply.Header().Set("Content-Length", strconv.Itoa(c.length))
			reply.WriteHeader(c.status)
			_, _ = reply.Write(c.body)
		})
		provider := job.Provider{Source: "registry.test/acme/local", Version: "1.0.0", Platform: platform}
		input := job.Input{
			URL: r.order.Outputs[job.OutputState].URL, Digest: file.Digest(), Size: file.Size(), Key: key,
		}
		r.order.Providers = []job.CachedProvider{{Provider: provider, Input: input}}
		fetched := r.fetchProviders(ctx, []job.Provider{provider})
		_, missing := r.workspace.root.Stat(path.Join(providerFolder, provider.Folder()))
		if len(fetched) != c.fetched || len(r.result.BrokenProviders) != c.broken ||
			(missing == nil) != (c.fetched == 1) {
			t.Errorf("%s: fetched %v, dropped %v, and its folder: %v", name, fetched, r.result.BrokenProviders, missing)
		}
	}
}
