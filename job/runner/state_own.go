package runner

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrajob/terrajob/job"
)

// erroredStateFile is where the engine leaves state that its backend would not take.
const erroredStateFile = "errored.tfstate"

// blankState is what some engine versions print for a backend that holds nothing.
var blankState = regexp.MustCompile(`\A[^\[]*"lineage":\s*""[^\[]*"resources":\s*\[\s*\]`)

// ownState leaves state in the module's own backend, and stores a copy before and after each change.
type ownState struct {
	*run
	// pause is the first of the growing waits between tries to read the backend.
	pause time.Duration
}

func (s *ownState) load(ctx context.Context) error {
	if err := removeIfPresent(s.workspace.root, s.workspace.inModule(erroredStateFile)); err != nil {
		return err
	}
	terms := s.order.State
	exists, err := s.selectWorkspace(ctx, terms.Resources == 0 || terms.Adopt != "")
	if err != nil {
		return err
	}
	var content []byte
	var found *job.State
	if exists {
		if content, found, err = s.pull(ctx); err != nil {
			return err
		}
	}
	switch {
	case terms.Adopt == job.AdoptCopy:
		if content, found, err = s.copyIn(ctx, found); err != nil {
			return err
		}
	case terms.Adopt == "" && terms.Resources > 0:
		if err := checkSameState(terms, found); err != nil {
			return err
		}
	}
	if found == nil && terms.Adopt != "" {
		content = job.Seed(terms.Lineage)
	} else if found == nil || (terms.Adopt == "" && found.Lineage == terms.Lineage && found.Serial == terms.Serial) {
		return nil
	}
	return s.bucket.putBriefly(ctx, job.OutputFoundState, gzipped(content))
}

func checkSameState(terms job.StateTerms, found *job.State) error {
	switch {
	case found == nil || (found.Lineage != terms.Lineage && len(found.Instances) == 0):
		return fail(job.ReasonBackendChanged,
			"its backend holds no state, where %d resources were before; check the backend's key", terms.Resources)
	case found.Lineage != terms.Lineage:
		return fail(job.ReasonBackendChanged, "its backend holds state of lineage %s, not %s; check the backend's key",
			found.Lineage, terms.Lineage)
	case found.Serial < terms.Serial:
		return fail(job.ReasonBackendChanged, "its backend holds serial %d of the state, which is older than serial %d",
			found.Serial, terms.Serial)
	}
	return nil
}

func (s *ownState) selectWorkspace(ctx context.Context, mayCreate bool) (exists bool, err error) {
	name, cli := s.workspace.settings.Workspace, s.engine.cli
	if name == defaultWorkspace {
		return true, nil
	}
	names, _, err := cli.WorkspaceList(ctx)
	switch {
	case err != nil:
	case slices.Contains(names, name):
		err = cli.WorkspaceSelect(ctx, name)
	case mayCreate:
		err = cli.WorkspaceNew(ctx, name)
	default:
		return false, nil
	}
	return true, explain(job.ReasonInitFailed, err)
}

// pull returns nil for a backend that holds no state.
func (s *ownState) pull(ctx context.Context) ([]byte, *job.State, error) {
	text, err := s.engine.cli.StatePull(ctx)
	if err != nil {
		return nil, nil, explain(job.ReasonInitFailed, err)
	}
	if strings.TrimSpace(text) == "" || blankState.MatchString(text) {
		return nil, nil, nil
	}
	state, err := job.ReadState(strings.NewReader(text))
	if err != nil {
		return nil, nil, fail(job.ReasonInitFailed, "what its backend holds is %v", err)
	}
	s.noteState(state)
	return []byte(text), state, nil
}

// copyIn writes the ledger's state to the backend. It overwrites no resources but those of an older version of it.
func (s *ownState) copyIn(ctx context.Context, found *job.State) ([]byte, *job.State, error) {
	terms := s.order.State
	if found != nil && len(found.Instances) > 0 && (found.Lineage != terms.Lineage || found.Serial > terms.Serial) {
		return nil, nil, fail(job.ReasonBackendChanged,
			"its new backend already holds %d resources (lineage %s, serial %d), which a copy would overwrite",
			len(found.Instances), found.Lineage, found.Serial)
	}
	s.log.Notef("Copying state of lineage %s to the backend.", terms.Lineage)
	err := s.unlocking(ctx, func() error {
		return explain(job.ReasonInitFailed,
			s.engine.cli.StatePush(ctx, s.workspace.absolute(fetchedState), tfexec.Force(true), tfexec.Lock(true)))
	})
	if err != nil {
		return nil, nil, err
	}
	return s.pull(ctx)
}

func (s *ownState) guard(ctx context.Context, change func() error) error {
	err := change()
	lasting := context.WithoutCancel(ctx)
	if errored, _ := s.workspace.root.ReadFile(s.workspace.inModule(erroredStateFile)); len(errored) > 0 {
		s.log.Notef("The backend did not take the new state. Storing %s.", erroredStateFile)
		return worst(err, s.bucket.put(lasting, job.OutputErroredState, gzipped(errored)))
	}
	content, found, pullErr := s.pullPatiently(lasting)
	if pullErr != nil { // Without a copy, outputs would be old, and a later change of backend would go unnoticed.
		return worst(err, fail(job.ReasonStateIncomplete, "it could not read its backend's state afterwards: %v",
			pullErr))
	}
	if found == nil {
		return err
	}
	return worst(err, s.bucket.put(lasting, job.OutputState, gzipped(content)))
}

func (s *ownState) pullPatiently(ctx context.Context) (content []byte, found *job.State, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkpointPatience)
	defer cancel()
	for attempt := 1; ; attempt++ {
		if content, found, err = s.pull(ctx); err == nil || attempt == 4 || ctx.Err() != nil {
			return content, found, err
		}
		time.Sleep(time.Duration(attempt) * s.pause)
	}
}
