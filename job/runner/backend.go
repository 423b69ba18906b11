package runner

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrajob/terrajob/job"
)

const (
	// overrideFile sorts after the overrides that people write. checkBackend catches the one that does not.
	overrideFile      = "zzzz_terrajob_override.tf"
	backendRecordFile = ".terraform/terraform.tfstate"
	workspaceNameFile = ".terraform/environment"
	defaultWorkspace  = "default"
)

// A stateKeeper looks after state around the engine's work, in the way that its backend needs.
type stateKeeper interface {
	// load makes sure that the engine starts from the right state.
	load(ctx context.Context) error
	// guard runs change, and returns only when the state that it left is in the bucket.
	guard(ctx context.Context, change func() error) error
}

// initialize runs init with the right backend, and loads state.
func (r *run) initialize(ctx context.Context) error {
	backend, err := r.workspace.configureBackend()
	if err != nil {
		return err
	}
	terms := r.order.State
	if terms.Resources > 0 && terms.Backend != backend && terms.Adopt == "" {
		return fail(job.ReasonBackendChanged, "its backend changed from %s to %s while state holds %d resources",
			terms.Backend, backend, terms.Resources)
	}
	if err := r.initWithProviders(ctx); err != nil {
		return err
	}
	if err := r.workspace.checkBackend(backend); err != nil {
		return err
	}
	if err := r.fetchState(ctx); err != nil {
		return err
	}
	if backend == job.ManagedBackend {
		r.state = &managedState{run: r, patience: checkpointPatience}
	} else {
		r.state = &ownState{run: r, pause: time.Second}
	}
	if err := r.state.load(ctx); err != nil {
		return err
	}
	r.result.Backend = backend
	return nil
}

// configureBackend writes the files that choose and complete the backend, and returns its kind.
func (w *workspace) configureBackend() (string, error) {
	// A committed .terraform folder must not choose the backend or the workspace.
	err := errors.Join(removeIfPresent(w.root, w.inModule(backendRecordFile)),
		removeIfPresent(w.root, w.inModule(workspaceNameFile)))
	if err != nil {
		return "", err
	}
	kind, override := w.module.backend, ""
	if custom := w.settings.Backend.Custom; custom != "" {
		body, diagnostics := parseHCL([]byte(custom), "backendConfig.customConfiguration")
		if diagnostics.HasErrors() {
			return "", fail(job.ReasonInvalidModule, "%v", diagnostics)
		}
		if kind, override = backendOf(body), custom; kind == "" {
			return "", fail(job.ReasonInvalidModule,
				"backendConfig.customConfiguration holds no backend or cloud block")
		}
	}
	if kind == "" && len(w.settings.Backend.Config) > 0 && !w.settings.Backend.Managed {
		return "", fail(job.ReasonInvalidModule, "backendConfigsFrom is set, but the module declares no backend; "+
			"declare one, or set backendConfig.managed to keep state in terrajob")
	}
	if w.settings.Backend.Managed || kind == "" || kind == "local" {
		kind, override = job.ManagedBackend, `backend "local" {}`
	} else if err := w.writeBackendConfig(); err != nil {
		return "", err
	}
	if override == "" {
		return kind, nil
	}
	return kind, w.generate(w.inModule(overrideFile),
		[]byte("terraform {\n"+strings.TrimPrefix(override, "\uFEFF")+"\n}\n"))
}

// writeBackendConfig keeps partial settings, which often are credentials, off the command line.
func (w *workspace) writeBackendConfig() error {
	if len(w.settings.Backend.Config) == 0 {
		return nil
	}
	file := hclwrite.NewEmptyFile()
	for _, setting := range w.settings.Backend.Config {
		if !hclsyntax.ValidIdentifier(setting.Name) {
			return fail(job.ReasonInvalidVariable,
				"%q cannot be the name of a backend setting; choose keys in backendConfigsFrom", setting.Name)
		}
		text := strings.TrimRight(setting.Value, "\r\n")
		value := cty.StringVal(text)
		parsed, err := parseLiteral([]byte(text))
		if err == nil && parsed.CanIterateElements() && setting.Name != "credentials" {
			value = parsed // The gcs backend takes its credentials as JSON text.
		}
		file.Body().SetAttributeValue(setting.Name, value)
	}
	return w.generate(backendFile, file.Bytes())
}

// checkBackend compares what init set up with what the Job expects.
func (w *workspace) checkBackend(want string) error {
	var record struct {
		Backend struct {
			Type   string
			Config struct {
				Path         json.RawMessage `json:"path"`
				WorkspaceDir json.RawMessage `json:"workspace_dir"`
			}
		}
	}
	data, err := w.root.ReadFile(w.inModule(backendRecordFile))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return fail(job.ReasonInitFailed, "init left no record of its backend; remove -backend=false from TF_CLI_ARGS")
	}
	got, config := record.Backend.Type, record.Backend.Config
	if got == "local" && string(config.Path) == "null" && string(config.WorkspaceDir) == "null" {
		got = job.ManagedBackend
	}
	if got != want {
		return fail(job.ReasonInvalidModule,
			"the engine chose the backend %q, not %s: an override file sorts after %s; rename it",
			got, want, overrideFile)
	}
	return nil
}

// fetchState puts the ledger's state, if the order has it, in fetchedState.
func (r *run) fetchState(ctx context.Context) error {
	return r.bucket.read(ctx, job.InputState, func(zipped io.Reader) error {
		file, err := r.workspace.root.OpenFile(fetchedState, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(job.Decompress(zipped, func(content io.Reader) error {
			state, err := job.ReadState(io.TeeReader(content, file))
			r.noteState(state)
			return err
		}), file.Close())
	})
}

// noteState keeps the outputs for health checks, and masks the sensitive ones.
func (r *run) noteState(state *job.State) {
	if state == nil {
		return
	}
	r.outputs = state.Outputs
	for _, output := range state.Outputs {
		if output.Sensitive {
			r.maskDerived(output.Value)
		}
	}
}

// maxDerived bounds the sensitive values that are learnt from state and plans, which the engine hides by itself.
const maxDerived = 64 << 10

func (r *run) maskDerived(value json.RawMessage) {
	if len(value) <= maxDerived {
		r.masker.AddSecret(strings.Trim(string(value), `"`))
		r.masker.AddSecret(string(value))
	}
}
