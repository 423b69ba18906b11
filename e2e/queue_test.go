//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

func stackName(i int) string { return fmt.Sprint("stack", i) }

// createStacks makes count objects from one spec, numbered from first.
func (w *tenant) createStacks(first, count int, spec string) {
	for i := range count {
		w.create(stackName(first+i), "approvePlan: auto, "+spec)
	}
}

// applyStacks is createStacks, and waits until all are applied.
func (w *tenant) applyStacks(first, count int, spec string) {
	w.createStacks(first, count, spec)
	for i := range count {
		w.await(stackName(first+i), "Applied")
	}
}

func TestCapHoldsAndAnEditGoesFirst(t *testing.T) {
	w := alone(t)
	const (
		capacity = 4
		source   = "sourceRef: {kind: ConfigMap, name: module}"
		// A health check that is held keeps a slot taken.
		blocked = "healthChecks: [{name: held, type: http, url: '$OUTSIDE/health', timeout: 10m}]"
	)
	drifting := scale(10, 200)
	edited := stackName(drifting)
	inLine := func(count int) {
		t.Helper()
		series := fmt.Sprintf("terrajob_runs_queued %d\n", count)
		eventually(t, "the metrics show "+series, func() bool { return strings.Contains(scrape(t), series) })
	}
	w.module("module", sized)
	w.applyStacks(0, drifting+1, source)
	w.hold("health")
	for i := range capacity {
		w.create(fmt.Sprint("blocker", i), "approvePlan: auto, "+source+", "+blocked)
	}
	eventually(t, "the slots are taken", func() bool { return w.count("health") == capacity })
	for i := range drifting {
		w.patch(stackName(i), "interval: 1s")
	}
	inLine(drifting)
	w.patch(edited, "vars: [{name: size, value: 2}], "+blocked)
	w.says(edited, "Queued")

	killDispatcher(t)
	startDispatcher(t)
	inLine(drifting + 1)
	jobs := drifting + 1 + capacity
	equal(t, "the Jobs after a restart", len(w.jobs()), jobs)

	w.cli("cancel", "blocker0")
	eventually(t, "the free slot is taken", func() bool { return len(w.jobs()) > jobs })
	w.says(edited, "Progressing")
	inLine(drifting)
	equal(t, "the Jobs after one slot was freed", len(w.jobs()), jobs+1)
}

func TestOneDownloadAndOnlyTheNeededJobs(t *testing.T) {
	w := parallel(t)
	w.fluxSource("GitRepository")
	const sharing = 3
	stacks := scale(8, 50)
	tree := files{"README.md": "", "modules/shared/main.tf": ""}
	for i := range stacks {
		main := "locals {}"
		if i < sharing {
			main = `module "m" { source = "../../modules/shared" }`
		}
		tree[fmt.Sprintf("stacks/%d/main.tf", i)] = main
		w.create(stackName(i), fmt.Sprintf(
			"approvePlan: auto, sourceRef: {kind: GitRepository, name: infra}, path: stacks/%d", i))
	}
	for _, commit := range []struct {
		revision, file string
		jobs           int
	}{
		{"first", "README.md", stacks}, {"readme", "README.md", stacks},
		{"module", "modules/shared/main.tf", stacks + sharing},
	} {
		tree[commit.file] += "\n"
		w.publish("GitRepository", commit.revision, archiveOf(tree), "")
		for i := range stacks {
			w.until(stackName(i), "is at "+commit.revision, func(o *v1alpha1.Terraform) bool {
				return o.Status.LastAppliedRevision == commit.revision
			})
		}
		equal(t, "Jobs and downloads after "+commit.revision,
			fmt.Sprint(len(w.jobs()), w.count(commit.revision+".tar.gz")), fmt.Sprint(commit.jobs, 1))
	}
}
