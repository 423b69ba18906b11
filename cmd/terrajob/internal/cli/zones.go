package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

// A zoneSummary covers the default zone too, which is no object.
type zoneSummary struct {
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Bucket  string `json:"bucket"`
	Prefix  string `json:"prefix"`
	Objects int    `json:"objects"`
	Message string `json:"message"`
}

func (a *app) zoneCommand() *cobra.Command {
	var output format
	var z zoneFlags
	show := func(ctx context.Context, args []string) error {
		zones, err := a.zones(ctx, &z)
		zones = slices.DeleteFunc(zones, func(s zoneSummary) bool { return len(args) > 0 && s.Name != args[0] })
		if err != nil || len(zones) == 0 {
			return cmp.Or(err, fmt.Errorf("there is no zone %s", strings.Join(args, "")))
		}
		rows := [][]string{{"NAME", "READY", "BUCKET", "PREFIX", "OBJECTS", "MESSAGE"}}
		for _, s := range zones {
			rows = append(rows, []string{
				s.Name, fmt.Sprint(s.Ready), s.Bucket, s.Prefix, fmt.Sprint(s.Objects), s.Message,
			})
		}
		if len(args) == 0 {
			return write(a, output, zones, func() { a.table(rows) })
		}
		return cmp.Or(write(a, output, zones[0], func() { a.table(rows) }), unlessReady(zones[0].Ready))
	}
	list := a.online("list", "List the zones", cobra.NoArgs, show)
	status := a.online("status NAME", "Show one zone, and exit with 5 unless it is ready", cobra.ExactArgs(1), show)
	for _, command := range []*cobra.Command{list, status} {
		output.bind(command)
		command.Flags().StringVar(&z.namespace, "dispatcher-namespace", "",
			"where terrajob is installed, if it cannot be found")
	}
	return parent("zone", "Show trust zones", list, status)
}

func unlessReady(ready bool) error {
	if ready {
		return nil
	}
	return &exit{code: exitFinding}
}

func (a *app) zones(ctx context.Context, z *zoneFlags) ([]zoneSummary, error) {
	var zones v1alpha1.TrustZoneList
	var objects v1alpha1.TerraformList
	if err := cmp.Or(a.api.List(ctx, &zones), a.api.List(ctx, &objects)); err != nil {
		return nil, explainNoMatch(err)
	}
	z.zone = v1alpha1.DefaultZone
	settings, err := a.settingsOf(ctx, z)
	if err != nil {
		return nil, err
	}
	summaries := []zoneSummary{{
		Name:    z.zone,
		Ready:   true,
		Bucket:  settings.config.Bucket,
		Prefix:  settings.config.Prefix,
		Message: "The store answers this CLI, and belongs to the keyring.",
	}}
	if _, _, err := a.openStore(ctx, z); err != nil {
		summaries[0].Ready, summaries[0].Message = false, "Checked by this CLI: "+err.Error()
	}
	for _, zone := range zones.Items {
		ready := readyOf(zone.Status.Conditions)
		summaries = append(summaries, zoneSummary{
			zone.Name, ready.Status == metav1.ConditionTrue, zone.Spec.Store.Bucket, zone.Spec.Store.Prefix, 0,
			ready.Message,
		})
	}
	for _, object := range objects.Items {
		i := slices.IndexFunc(summaries, func(s zoneSummary) bool {
			return object.Status.Ledger != nil && s.Name == object.Status.Ledger.Zone
		})
		if i >= 0 {
			summaries[i].Objects++
		}
	}
	return summaries, nil
}
