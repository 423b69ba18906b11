package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/store"
)

type auditFlags struct {
	zoneFlags
	publicKey, against string
}

func (a *app) auditCommand() *cobra.Command {
	var verifying, exporting auditFlags
	var output format
	doVerify := func(ctx context.Context, args []string) error {
		findings, err := a.audit(ctx, &verifying, args, nil)
		if err != nil {
			return err
		}
		return cmp.Or(write(a, output, findings, func() { a.listFindings(findings) }), verdictOn(findings))
	}
	verify := a.offline("verify [NAME]", "Verify the signature, place and chain of every record", cobra.MaximumNArgs(1),
		doVerify)
	doExport := func(ctx context.Context, args []string) error {
		findings, err := a.audit(ctx, &exporting, args, a.out)
		return cmp.Or(err, verdictOn(findings))
	}
	export := a.offline("export [NAME]", "Print every verified record as a line of JSON", cobra.MaximumNArgs(1),
		doExport)
	for command, flags := range map[*cobra.Command]*auditFlags{verify: &verifying, export: &exporting} {
		command.Long = command.Short +
			". With --store-bucket and --public-key it needs no cluster, only read access to the bucket. " +
			"Without NAME or --namespace it covers the whole zone."
		command.Flags().StringVar(&flags.publicKey, "public-key", "",
			`file from "keys export --public"; without it, the keyring is read from the cluster`)
		command.Flags().StringVar(&flags.against, "against", "",
			"an earlier export, against which the removal of the newest records shows")
		flags.bindStore(command)
	}
	output.bind(verify)
	return parent("audit", "Verify and export the ledgers", verify, export)
}

func (a *app) audit(
	ctx context.Context, flags *auditFlags, args []string, export io.Writer,
) (findings []store.Finding, err error) {
	audit := store.Audit{Export: export}
	if audit.Keys, err = a.auditKeys(ctx, flags); err != nil {
		return nil, err
	}
	if audit.Bucket, err = a.bucket(ctx, &flags.zoneFlags); err != nil {
		return nil, err
	}
	if flags.against != "" {
		if audit.Earlier, err = a.readExport(flags.against, audit.Keys); err != nil {
			return nil, err
		}
	}
	namespace := a.overrides.Context.Namespace
	audit.Only = func(name store.Name) bool {
		return (namespace == "" || name.Namespace == namespace) && (len(args) == 0 || name.Name == args[0])
	}
	findings, err = audit.Verify(ctx)
	if store.IsDamage(err) {
		return nil, exitf(exitFinding, "%v", err)
	}
	if err == nil && len(findings) == 0 && (len(args) > 0 || namespace != "") {
		return nil, exitf(exitFinding, "the zone has no ledger of %s/%s, so nothing was verified",
			cmp.Or(namespace, "*"), append(args, "*")[0])
	}
	return append([]store.Finding{}, findings...), err
}

func (a *app) auditKeys(ctx context.Context, flags *auditFlags) (crypto.PublicKeys, error) {
	if flags.publicKey != "" {
		return a.readPublicKeys(flags.publicKey)
	}
	keyring, _, err := a.keyring(ctx, &flags.zoneFlags)
	if err != nil {
		return nil, fmt.Errorf("without --public-key: %w", err)
	}
	return keyring.PublicKeys(), nil
}

func (a *app) readExport(name string, keys crypto.PublicKeys) (map[store.Name]store.Mark, error) {
	file, err := a.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	heads, err := store.ReadExport(file, keys)
	if err != nil || len(heads) == 0 {
		return nil, fmt.Errorf("%s: %w", name, cmp.Or(err, errors.New("it holds no record")))
	}
	return heads, nil
}

func (a *app) listFindings(findings []store.Finding) {
	rows := [][]string{{"LEDGER", "VERIFIED", "HEAD", "RESULT"}}
	for _, finding := range findings {
		rows = append(rows, []string{
			finding.String(), fmt.Sprint(finding.Records), fmt.Sprintf("%.16s", finding.Head),
			cmp.Or(finding.Problem, "ok"),
		})
	}
	a.table(rows)
}

func verdictOn(findings []store.Finding) error {
	for _, finding := range findings {
		if finding.Problem != "" {
			return exitf(exitFinding, "in the ledger of %s, %s", finding.Name, finding.Problem)
		}
	}
	return nil
}
