package runner

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrajob/terrajob/job"
)

// runAgainst returns a run in an empty workspace, whose every output goes to store.
func runAgainst(t *testing.T, store http.HandlerFunc) (*run, context.Context) {
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	identity, identityErr := age.GenerateX25519Identity()
	root, rootErr := os.OpenRoot(t.TempDir())
	if err := errors.Join(identityErr, rootErr); err != nil {
		t.Fatal(err)
	}
	r := &run{workspace: &workspace{root: root, settings: job.Settings{Workspace: defaultWorkspace}}}
	r.log = newRunLog(io.Discard, &r.masker)
	r.order = job.Order{Recipients: []string{identity.Recipient().String()}, Outputs: map[job.OutputName]job.Output{}}
	for _, name := range []job.OutputName{job.OutputCheckpoint, job.OutputState} {
		r.order.Outputs[name] = job.Output{URL: server.URL + "/" + string(name)}
	}
	var err error
	if r.bucket, err = newBucket("", r.order, r.log); err != nil {
		t.Fatal(err)
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancelCause(t.Context())
	return r, ctx
}

func TestEngineIsStoppedWhenNoCheckpointCanBeStored(t *testing.T) {
	r, ctx := runAgainst(t, func(reply http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, "checkpoint") {
			reply.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	state := &managedState{run: r, patience: time.Millisecond}
	err := state.guard(ctx, func() error {
		err := writePrivate(r.workspace.root, state.file(), job.Seed("lineage"))
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
		return err
	})
	if cause := context.Cause(ctx); err != nil || reasonOf(cause) != job.ReasonStoreUnavailable {
		t.Errorf("the engine was stopped by %v, and the guard returned %v", cause, err)
	}
	if _, stored := r.bucket.stored()[job.OutputState]; !stored {
		t.Error("the final state was not stored")
	}
}

func TestApplyIsInterruptedWhenItsBackendCannotBeReadAfterwards(t *testing.T) {
	r, ctx := runAgainst(t, func(http.ResponseWriter, *http.Request) {})
	cli, err := tfexec.NewTerraform(t.TempDir(), "/bin/false")
	if err != nil {
		t.Fatal(err)
	}
	r.engine, r.result.Began = &engine{cli: cli}, true
	r.conclude(ctx, (&ownState{run: r}).guard(ctx, func() error { return nil }))
	if r.result.Outcome != job.Interrupted || r.result.Reason != job.ReasonStateIncomplete {
		t.Errorf("the run ended as %s (%s)", r.result.Outcome, r.result.Reason)
	}
}

func TestWhichLocksAreReleased(t *testing.T) {
	terms := job.StateTerms{OwnHosts: "terrajob-abc-", UnseenHosts: []string{"terrajob-abc-7"}, Unlock: "named"}
	for _, c := range []struct {
		id, who string
		want    bool
	}{
		{"a", "runner@terrajob-abc-5", true},
		{"a", "runner@terrajob-abc-7", false},
		{"a", "runner@terrajob-xyz-5", false},
		{"a", "terrajob-abc-5@laptop", false},
		{"named", "runner@terrajob-abc-7", true},
		{"named", "pat@laptop", true},
	} {
		if got := (&lockError{id: c.id, who: c.who}).mayRelease(terms); got != c.want {
			t.Errorf("the lock %s of %s is released: %t, want %t", c.id, c.who, got, c.want)
		}
	}
}

func TestCommittedStateIsNotTakenForNone(t *testing.T) {
	const (
		main  = "terraform {\n backend \"local\" { path = \"../state/prod.tfstate\" }\n}"
		state = `{"version": 4, "lineage": "x", "resources": [{"mode": "managed", "instances": [{}]}]}`
	)
	for name, refused := range map[string]bool{
		"terraform.tfstate": true, "../state/prod.tfstate": true, "unrelated.tfstate": false,
	} {
		r, ctx := runAgainst(t, nil)
		w := r.workspace
		w.settings.Path, w.generated = "stack", map[string]bool{}
		err := errors.Join(writePrivate(w.root, w.inModule("main.tf"), []byte(main)),
			writePrivate(w.root, w.inModule(name), []byte(state)))
		if err != nil {
			t.Fatal(err)
		}
		w.module, _ = readModule(w)
		if err := (&managedState{run: r}).load(ctx); (reasonOf(err) == job.ReasonInvalidModule) != refused {
			t.Errorf("with state in %s: %v", name, err)
		}
	}
}
