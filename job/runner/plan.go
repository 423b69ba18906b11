package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"golang.org/x/sync/errgroup"

	"github.com/terrajob/terrajob/job"
)

// A savedSummary travels with a stored plan, so that the Job that applies it need not run the engine's slow show.
type savedSummary struct {
	Plan job.Plan `json:"plan"`
	// Engine is the version of the engine. It is not known for an empty plan.
	Engine    string            `json:"engine,omitempty"`
	Sensitive []json.RawMessage `json:"sensitive,omitempty"`
}

func (r *run) planAndMaybeApply(ctx context.Context) error {
	if err := r.timed("plan", func() error { return r.plan(ctx) }); err != nil {
		return err
	}
	switch plan := r.result.Plan; {
	case plan.Empty:
		r.result.Outcome = job.NoChanges
		return r.checkHealth(ctx)
	case r.order.Kind == job.KindPlan || plan.Has(r.order.Gates):
		r.result.Outcome = job.Planned
		return nil
	}
	return r.apply(ctx)
}

// plan makes the plan, has the webhooks judge it, and stores it.
func (r *run) plan(ctx context.Context) error {
	var text cutText
	var changes bool
	err := r.unlocking(ctx, func() (err error) {
		text = cutText{}
		changes, err = r.engine.plan(ctx, r.order, &text)
		return err
	})
	if err != nil {
		return err
	}
	// The exit code decides: moves and changed outputs add, change and destroy nothing.
	summary, details := savedSummary{Plan: job.Plan{Empty: !changes}}, &tfjson.Plan{}
	if changes {
		if details, err = r.engine.showPlan(ctx); err != nil {
			return err
		}
		if summary, err = r.summarize(details); err != nil {
			return err
		}
		if err := r.askWebhooks(ctx, details); err != nil {
			return err
		}
	}
	r.result.Plan, r.plannedBy = &summary.Plan, summary.Engine
	if !changes && !r.order.KeepEmptyPlan {
		return nil
	}
	return r.storePlan(ctx, summary, details, &text)
}

func (r *run) storePlan(ctx context.Context, summary savedSummary, details *tfjson.Plan, text *cutText) error {
	encoded, err := json.Marshal(summary)
	if err := errors.Join(err, writePrivate(r.workspace.root, planSummaryFile, encoded)); err != nil {
		return err
	}
	uploads := map[job.OutputName]func(io.Writer) error{
		job.OutputPlan:     r.workspace.packGained,
		job.OutputPlanText: gzipped([]byte(withoutChatter(r.masker.Mask(string(text.bytes()))))),
	}
	if r.order.KeepPlanJSON {
		uploads[job.OutputPlanJSON] = func(w io.Writer) error { return job.Compress(w, asJSON(details)) }
	}
	var group errgroup.Group
	for name, write := range uploads {
		group.Go(func() error { return r.bucket.putBriefly(ctx, name, write) })
	}
	return group.Wait()
}

// withoutChatter leaves out the engine's progress lines, and its advice on applying a file that no reader has.
func withoutChatter(text string) string {
	if end := strings.LastIndex(text, "\nSaved the plan to: "); end >= 0 {
		text = strings.TrimRight(text[:end], "─\n")
	}
	for {
		line, rest, found := strings.Cut(text, "\n")
		progress := strings.Contains(line, ": Refreshing state...") || strings.Contains(line, ": Reading...") ||
			strings.Contains(line, ": Read complete after ")
		if !found || (line != "" && !progress) {
			return strings.TrimRight(text, "\n") + "\n"
		}
		text = rest
	}
}

// packGained writes the saved plan with all that the source gained: lock file, fetched modules, and files written
// while planning. Providers are left out, since the lock file pins them.
func (w *workspace) packGained(out io.Writer) error {
	skipped := map[string]bool{
		w.inModule(installedFolder): true, w.inModule(backendRecordFile): true, w.inModule(workspaceNameFile): true,
		w.inModule(pluginPathFile): true,
	}
	gained := func(name string, info fs.FileInfo) bool {
		if path.Dir(name) == ownFolder {
			return name == planFile || name == planSummaryFile
		}
		return !skipped[name] && !w.generated[name] && (info.IsDir() || !info.ModTime().Equal(unpackedTime))
	}
	return job.WriteArchive(out, func(add func(job.Entry, io.Reader) error) error {
		var size int64
		bounded := func(entry job.Entry, content io.Reader) error {
			if size += entry.Size; size > job.MaxPlanSize {
				return fmt.Errorf("at %q, the plan and what was written while planning are %w of %d MiB",
					entry.Path, job.ErrLimit, job.MaxPlanSize>>20)
			}
			return add(entry, content)
		}
		return errors.Join(packTree(w.root.Name(), ownFolder, gained, bounded),
			packTree(w.root.Name(), job.SourceFolder, gained, bounded))
	})
}

func (r *run) applyStored(ctx context.Context) error {
	var summary savedSummary
	data, err := r.workspace.root.ReadFile(planSummaryFile)
	if err := errors.Join(err, json.Unmarshal(data, &summary)); err != nil {
		return fail(job.ReasonInputUnavailable, "the stored plan has no summary")
	}
	for _, value := range summary.Sensitive {
		r.maskDerived(value)
	}
	r.result.Plan, r.plannedBy = &summary.Plan, summary.Engine
	return r.apply(ctx)
}

func (r *run) apply(ctx context.Context) error {
	err := r.timed("apply", func() error {
		return r.change(ctx, func() error {
			return r.unlocking(ctx, func() error { return r.engine.apply(ctx, r.plannedBy) })
		})
	})
	if err != nil {
		return err
	}
	r.result.Outcome = job.Applied
	return r.checkHealth(ctx)
}

// change runs something that may change resources or state, once the apply marker is this pod's.
func (r *run) change(ctx context.Context, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.stage = job.StageApplying
	if err := r.tellOrFail(); err != nil {
		return err
	}
	marker := job.Marker{
		Header:  job.NewHeader(r.order.Run, job.OutputMarker),
		Plan:    r.result.Plan,
		Backend: r.result.Backend,
		Outputs: r.bucket.stored(),
	}
	if err := r.bucket.putBriefly(ctx, job.OutputMarker, asJSON(marker)); err != nil {
		r.stage = job.StagePreparing
		return fmt.Errorf("it may not apply: %w", err)
	}
	r.result.Began = true
	return r.state.guard(ctx, do)
}
