package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/terrajob/terrajob/job"
)

// jsonValue is a value of a plan, as terraform-json decodes it.
type jsonValue = any

func (r *run) summarize(plan *tfjson.Plan) (savedSummary, error) {
	summary := savedSummary{Engine: plan.TerraformVersion}
	digest := sha256.New()
	fmt.Fprintln(digest, plan.TerraformVersion)
	note := func(change job.Change, details *tfjson.Change) error {
		summary.Plan.Changes = append(summary.Plan.Changes, change)
		summary.Sensitive = appendSensitive(summary.Sensitive, details.After, details.AfterSensitive)
		fmt.Fprintln(digest, change.Address, change.Action)
		return json.NewEncoder(digest).Encode(details)
	}
	var errs []error
	for _, resource := range plan.ResourceChanges {
		if change := changeOf(resource); change.Action != "" {
			errs = append(errs, note(change, resource.Change))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.OutputChanges)) {
		if details := plan.OutputChanges[name]; !details.Actions.NoOp() {
			errs = append(errs, note(job.Change{Address: "output." + name, Action: job.SetOutput}, details))
		}
	}
	for _, value := range summary.Sensitive {
		r.maskDerived(value)
	}
	for i := range summary.Plan.Changes {
		summary.Plan.Changes[i].Address = r.masker.Mask(summary.Plan.Changes[i].Address)
	}
	errs = append(errs, r.workspace.digestDependencies(digest))
	summary.Plan.Digest = hex.EncodeToString(digest.Sum(nil))
	return summary, errors.Join(errs...)
}

// changeOf returns a change without an action for a resource that is left alone.
func changeOf(resource *tfjson.ResourceChange) job.Change {
	if resource.Mode != tfjson.ManagedResourceMode || resource.Change == nil {
		return job.Change{}
	}
	index, _ := json.Marshal(resource.Index) // It is a string, a number or nil.
	change := job.Change{
		Address:  resource.Address,
		Instance: job.InstanceKey(resource.ModuleAddress, resource.Type, resource.Name, index),
	}
	creates := slices.Contains(resource.Change.Actions, tfjson.ActionCreate)
	deletes := slices.Contains(resource.Change.Actions, tfjson.ActionDelete)
	forgets := slices.Contains(resource.Change.Actions, tfjson.ActionForget)
	switch {
	case creates && (deletes || forgets):
		before, _ := resource.Change.Before.(map[string]jsonValue)
		id, _ := before["id"].(string)
		change.Action, change.PriorID = job.Replace, job.HashID(id)
	case creates:
		change.Action = job.Create
	case deletes:
		change.Action = job.Delete
	case forgets:
		change.Action = job.Forget
	case resource.Change.Actions.Update():
		change.Action = job.Update
	case resource.Change.Importing != nil:
		change.Action = job.Import
	case resource.PreviousAddress != "":
		change.Action = job.Move
	}
	return change
}

// appendSensitive collects the parts of value that marks, which mirrors its shape, flags with true.
func appendSensitive(found []json.RawMessage, value, marks jsonValue) []json.RawMessage {
	switch marks := marks.(type) {
	case bool:
		if marks && value != nil {
			if encoded, err := json.Marshal(value); err == nil && len(encoded) <= maxDerived {
				found = append(found, encoded)
			}
		}
	case map[string]jsonValue:
		object, _ := value.(map[string]jsonValue)
		for key, mark := range marks {
			found = appendSensitive(found, object[key], mark)
		}
	case []jsonValue:
		list, _ := value.([]jsonValue)
		for i := range min(len(list), len(marks)) {
			found = appendSensitive(found, list[i], marks[i])
		}
	}
	return found
}

// digestDependencies writes the lock file and the fetched modules, without what differs between two fetches.
func (w *workspace) digestDependencies(digest io.Writer) error {
	lock, _ := w.root.ReadFile(w.inModule(lockFile))
	for _, provider := range lockedProviders(lock) {
		fmt.Fprintln(digest, provider.Source, provider.Version)
	}
	stable := func(name string, _ fs.FileInfo) bool {
		return path.Base(name) != ".git" && path.Base(name) != "modules.json"
	}
	err := job.WriteTar(digest, func(add func(job.Entry, io.Reader) error) error {
		return packTree(w.root.Name(), w.inModule(".terraform/modules"), stable, add)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
