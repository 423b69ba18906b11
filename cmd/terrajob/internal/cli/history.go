package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/store"
)

func (a *app) historyCommand() *cobra.Command {
	var output format
	spec := v1alpha1.RequestSpec{Action: v1alpha1.ActionHistory}
	do := func(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
		records, err := readJSON[store.Record](ctx, a, object, spec)
		if err != nil {
			return err
		}
		return write(a, output, records, func() {
			rows := [][]string{{"RECORD", "TIME", "EVENT", "RUN", "BY", "DETAIL"}}
			for _, record := range records {
				run, detail := summarize(record)
				rows = append(rows, []string{
					fmt.Sprint(record.Sequence), record.Time.Format(time.RFC3339), string(record.Event), run,
					record.Author, detail,
				})
			}
			a.table(rows)
		})
	}
	command := a.onObject("history NAME", "List the newest records of an object's ledger", cobra.ExactArgs(1), do)
	command.Long = command.Short +
		`. The ledger outlives the object: to read a deleted one's, use "terrajob audit export NAME", ` +
		`or create the object again with spec.suspend set.`
	command.Flags().IntVar(&spec.Limit, "limit", 50,
		`most records to show, up to 1000; "terrajob audit export" gives all`)
	output.bind(command)
	return command
}

func summarize(record store.Record) (run, detail string) {
	switch open, last, state := record.Current.Run, record.Current.LastRun, record.Current.State; {
	case open != nil && open.Approval != nil:
		return open.ID, fmt.Sprintf("apply of %s, approved via %s", open.Plan, open.Approval.Via)
	case open != nil && open.Command != "":
		return open.ID, "exec of " + open.Command
	case open != nil && open.Destroy:
		return open.ID, fmt.Sprintf("%s, to destroy", open.Kind)
	case open != nil:
		return open.ID, fmt.Sprintf("%s of %s", open.Kind, open.Bundle.Revision)
	case record.Event == store.EventFinished && last.Reason != "":
		return last.ID, fmt.Sprintf("%s (%s)", last.Outcome, last.Reason)
	case record.Event == store.EventFinished && last.ExitCode != 0:
		return last.ID, fmt.Sprint("exit code ", last.ExitCode)
	case record.Event == store.EventFinished && last.Plan != "":
		return last.ID, fmt.Sprintf("%s %s: %s", last.Outcome, last.Plan, v1alpha1.Counts(last.Counts))
	case record.Event == store.EventFinished:
		return last.ID, string(last.Outcome)
	case state != nil:
		return "", fmt.Sprintf("serial %d, %d resources", state.Serial, state.Resources)
	}
	return "", ""
}
