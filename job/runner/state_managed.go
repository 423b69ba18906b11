package runner

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/terrajob/terrajob/job"
)

const (
	checkpointPoll     = 50 * time.Millisecond
	checkpointPatience = 5 * time.Minute
)

var errRewritten = errors.New("the state file changed while it was read")

// managedState keeps state in the engine's local backend, and uploads each snapshot that the engine writes there.
type managedState struct {
	*run
	// saved is the version of the file that the bucket has.
	saved fs.FileInfo
	// patience is how long the engine may go on while the file is newer than that.
	patience time.Duration
}

// file is relative to the work folder. Outside the default workspace the local backend ignores its path setting.
func (s *managedState) file() string {
	if name := s.workspace.settings.Workspace; name != defaultWorkspace {
		return s.workspace.inModule(path.Join("terraform.tfstate.d", name, "terraform.tfstate"))
	}
	return s.workspace.inModule("terraform.tfstate")
}

func (s *managedState) load(ctx context.Context) (err error) {
	w, terms := s.workspace, s.order.State
	_, stored := s.order.Inputs[job.InputState]
	if !stored && (s.hasResources(s.file()) || s.hasResources(w.inModule(w.module.statePath))) {
		return fail(job.ReasonInvalidModule,
			"the source holds a state file with resources, and terrajob has no state for this object; "+
				`store it with "terrajob state push", or remove it from the source`)
	}
	if err := w.generate(s.file(), job.Seed(terms.Lineage)); err != nil {
		return err
	}
	if stored && terms.Adopt != job.AdoptAccept {
		err = w.root.Rename(fetchedState, s.file())
	}
	if err := errors.Join(err, w.generate(w.inModule(workspaceNameFile), []byte(w.settings.Workspace))); err != nil {
		return err
	}
	if terms.Adopt != "" {
		return s.bucket.putBriefly(ctx, job.OutputFoundState, s.snapshot)
	}
	s.saved, err = w.root.Stat(s.file())
	return err
}

func (s *managedState) hasResources(name string) bool {
	file, err := s.workspace.root.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	state, err := job.ReadState(file)
	return err == nil && len(state.Instances) > 0
}

func (s *managedState) guard(ctx context.Context, change func() error) error {
	// Neither SIGTERM nor a cancel stops an upload: this pod holds the only copy.
	lasting := context.WithoutCancel(ctx)
	watching, stopWatching := context.WithCancel(lasting)
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.checkpoint(watching)
	}()
	err := change()
	stopWatching()
	<-done
	return worst(err, s.storeFinal(lasting))
}

// worst prefers the error that means that state may be incomplete.
func worst(change, saving error) error {
	if saving != nil && !isKill(change) {
		return saving
	}
	return change
}

func (s *managedState) checkpoint(ctx context.Context) {
	var behindSince time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkpointPoll):
		}
		current, err := s.workspace.root.Stat(s.file())
		if err != nil || sameVersion(current, s.saved) {
			continue
		}
		if behindSince.IsZero() {
			behindSince = time.Now()
		}
		if s.bucket.putWithin(ctx, job.OutputCheckpoint, 2*time.Second, s.snapshot) == nil {
			s.saved, behindSince = current, time.Time{}
		} else if time.Since(behindSince) > s.patience {
			s.stop(fail(job.ReasonStoreUnavailable, "it could store no checkpoint for %s, and stopped the engine",
				s.patience))
		}
	}
}

func sameVersion(a, b fs.FileInfo) bool {
	return a != nil && b != nil && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// snapshot writes the state file, gzipped, and fails unless that was one whole version: the engine truncates the
// file and writes it again in place.
func (s *managedState) snapshot(w io.Writer) error {
	file, err := s.workspace.root.Open(s.file())
	if err != nil {
		return err
	}
	defer file.Close()
	before, _ := file.Stat()
	return job.Compress(w, func(zipped io.Writer) error {
		state, err := job.ReadState(io.TeeReader(file, zipped))
		if after, _ := file.Stat(); err == nil && !sameVersion(before, after) {
			return errRewritten
		}
		s.noteState(state)
		return err
	})
}

func (s *managedState) storeFinal(ctx context.Context) error {
	for {
		err := s.bucket.put(ctx, job.OutputState, s.snapshot)
		if errors.Is(err, errTaken) {
			s.log.Notef("Someone else wrote this run's final state. Storing it as a checkpoint instead.")
			if err = s.bucket.put(ctx, job.OutputCheckpoint, s.snapshot); err == nil {
				return fail(job.ReasonStateIncomplete, "someone else wrote its final state into the bucket")
			}
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, job.ErrNotState) || errors.Is(err, fs.ErrNotExist) {
			return fail(job.ReasonStateIncomplete, "the engine left a state file that is not whole")
		}
		s.log.Notef("Cannot encrypt the state in %s yet: %v. Trying again.", s.workspace.absolute(s.file()), err)
		time.Sleep(5 * time.Second)
	}
}
