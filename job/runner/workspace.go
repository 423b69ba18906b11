package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/terrajob/terrajob/job"
)

// The Job's own files, relative to the work folder. They lie outside the source, so that no module packs them up.
const (
	ownFolder       = "terrajob"
	variablesFile   = "terrajob/variables.tfvars.json"
	backendFile     = "terrajob/backend.hcl"
	cliConfigFile   = "terrajob/cli.tfrc"
	planFile        = "terrajob/plan.tfplan"
	planSummaryFile = "terrajob/plan.json"
	fetchedState    = "terrajob/fetched.tfstate"
	providerFolder  = "terrajob/providers"
)

// A workspace is an unpacked Workspace BLOB.
type workspace struct {
	root     *os.Root
	settings job.Settings
	module   *module
	// ownLock is the lock file that the source holds or a mapping gives, if any.
	ownLock []byte
	// generated lists the files that the Job put into the source, and that a stored plan must leave out.
	generated map[string]bool
}

// inModule returns a path relative to the work folder.
func (w *workspace) inModule(name string) string {
	return path.Join(job.SourceFolder, w.settings.Path, name)
}

func (w *workspace) absolute(name string) string { return filepath.Join(w.root.Name(), name) }

func (w *workspace) generate(name string, content []byte) error {
	w.generated[name] = true
	return writePrivate(w.root, name, content)
}

func (w *workspace) mapFile(file job.File) error {
	name := w.inModule(file.Path)
	if name == w.inModule(lockFile) {
		w.ownLock = file.Content
	}
	return w.generate(name, file.Content)
}

// prepare turns the order's inputs into a folder and an environment that the engine can run in.
func (r *run) prepare(ctx context.Context) error {
	if err := r.unpack(ctx); err != nil {
		return err
	}
	var env job.Env
	if err := r.bucket.read(ctx, job.InputEnv, fromJSON(&env)); err != nil {
		return err
	}
	settings := &r.workspace.settings
	settings.Files = append(settings.Files, env.Files...)
	settings.Backend.Config = append(settings.Backend.Config, env.BackendConfig...)
	for _, secret := range settings.SecretValues(env) {
		r.masker.AddSecret(secret)
	}
	r.log.Notef("Run %s: %s of %q with %s.", r.order.Run, r.order.Kind, settings.Path, settings.Engine)
	if err := errors.Join(r.setEnvironment(env), r.mapFiles()); err != nil {
		return err
	}
	var err error
	if r.workspace.module, err = readModule(r.workspace); err != nil {
		return err
	}
	if err := r.writeVariables(); err != nil {
		return err
	}
	r.engine, err = newEngine(r.workspace, r.log, r.order.Grace)
	return err
}

func (r *run) unpack(ctx context.Context) error {
	root, err := os.OpenRoot(r.pod.Work)
	if err != nil {
		return err
	}
	r.workspace = &workspace{root: root, generated: map[string]bool{}}
	if err := errors.Join(root.MkdirAll(job.SourceFolder, 0o700), root.MkdirAll(ownFolder, 0o700)); err != nil {
		return err
	}
	unpack := func(modified time.Time) func(io.Reader) error {
		return func(archive io.Reader) error { return job.WalkArchive(archive, ownBounds, unpackInto(root, modified)) }
	}
	if err := r.bucket.read(ctx, job.InputWorkspace, unpack(unpackedTime)); err != nil {
		return err
	}
	if err := r.workspace.readSettings(); err != nil {
		return err
	}
	r.workspace.ownLock, _ = root.ReadFile(r.workspace.inModule(lockFile))
	return r.bucket.read(ctx, job.InputPlan, unpack(time.Now()))
}

func (w *workspace) readSettings() error {
	data, err := w.root.ReadFile(job.SettingsFile)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, &w.settings) != nil || w.settings.Version < 1 || w.settings.Version > job.WorkspaceVersion {
		return fmt.Errorf("this Job image reads workspaces up to version %d; use a newer one", job.WorkspaceVersion)
	}
	return w.root.Remove(job.SettingsFile)
}

// setEnvironment changes the Job's own, which the engine inherits: terraform-exec refuses to be given TF_VAR_*.
func (r *run) setEnvironment(env job.Env) error {
	errs := []error{
		os.Setenv("HOME", r.pod.Home), os.Setenv("CHECKPOINT_DISABLE", "1"), os.Setenv("GIT_TERMINAL_PROMPT", "0"),
	}
	for _, variable := range env.Variables {
		if os.Setenv(variable.Name, variable.Value) != nil {
			errs = append(errs, fail(job.ReasonInvalidVariable,
				"the environment variable %q has a NUL byte or a bad name", variable.Name))
		}
	}
	for _, variable := range os.Environ() { // The debug log holds secrets that no mask knows.
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TF_LOG") {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	// With either, the engine would use state other than the one that the Job looks after.
	return errors.Join(append(errs, os.Unsetenv("TF_DATA_DIR"), os.Unsetenv("TF_WORKSPACE"))...)
}

func (r *run) mapFiles() error {
	home, err := os.OpenRoot(r.pod.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, file := range r.workspace.settings.Files {
		switch file.Location {
		case job.LocationHome:
			err = writePrivate(home, path.Clean(file.Path), file.Content)
		case job.LocationWorkspace:
			err = r.workspace.mapFile(file)
		case job.LocationCLI:
			err = errors.Join(r.workspace.generate(cliConfigFile, file.Content),
				os.Setenv("TF_CLI_CONFIG_FILE", r.workspace.absolute(cliConfigFile)))
		}
		if err != nil {
			return fmt.Errorf("mapping the file %q: %w", file.Path, err)
		}
	}
	return nil
}
