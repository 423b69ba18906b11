package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

func (a *app) stateCommand() *cobra.Command {
	return parent("state", "List, read and replace versions of state", a.stateListCommand(), a.statePullCommand(),
		a.statePushCommand(), a.stateRollbackCommand())
}

func (a *app) stateListCommand() *cobra.Command {
	var output format
	spec := v1alpha1.RequestSpec{Action: v1alpha1.ActionVersions}
	do := func(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
		versions, err := readJSON[store.Version](ctx, a, object, spec)
		if err != nil {
			return err
		}
		return write(a, output, versions, func() {
			rows := [][]string{{"VERSION", "CURRENT", "TIME", "SERIAL", "RESOURCES", "EVENT", "BY"}}
			for _, v := range versions {
				mark := ""
				if v.Current {
					mark = "*"
				}
				rows = append(rows, []string{
					v.ID, mark, v.Time.Format(time.RFC3339), fmt.Sprint(v.State.Serial),
					fmt.Sprint(v.State.Resources), string(v.Event), cmp.Or(v.Author, v.Run),
				})
			}
			a.table(rows)
		})
	}
	command := a.onObject("list NAME", "List the stored versions of an object's state", cobra.ExactArgs(1), do)
	command.Flags().IntVar(&spec.Limit, "limit", 50, "most versions to show, up to 1000")
	output.bind(command)
	return command
}

func (a *app) statePullCommand() *cobra.Command {
	spec := v1alpha1.RequestSpec{Action: v1alpha1.ActionState}
	do := func(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
		_, err := a.read(ctx, object, spec, func(state io.Reader) error {
			_, err := io.Copy(a.out, state)
			return err
		})
		return err
	}
	command := a.onObject("pull NAME", "Print state, secrets included", cobra.ExactArgs(1), do)
	command.Flags().StringVar(&spec.Version, "version", "", "print this version, not the current one")
	return command
}

func (a *app) statePushCommand() *cobra.Command {
	spec := v1alpha1.RequestSpec{Action: v1alpha1.ActionPush}
	do := func(ctx context.Context, object *v1alpha1.Terraform, args []string) error {
		file, upload, err := a.sealUpload(object, args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		spec.Upload = upload
		request, grant, err := a.obtain(ctx, object, spec)
		if err != nil || grant == nil {
			return cmp.Or(err, errors.New("the dispatcher gave no URL for the upload"))
		}
		if err := a.upload(ctx, grant, file); err != nil {
			return err
		}
		if err := a.await(ctx, request, nil); err != nil {
			return err
		}
		return a.outcome(request)
	}
	command := a.onObject("push NAME FILE", `Replace managed state with a file, or "-" for standard input`,
		cobra.ExactArgs(2), do)
	command.Flags().BoolVar(&spec.Force, "force", false, "skip the checks of lineage and serial")
	return command
}

// sealUpload encrypts state to a key of its own, and seals that key for the dispatcher.
func (a *app) sealUpload(object *v1alpha1.Terraform, name string) (*crypto.File, *v1alpha1.Upload, error) {
	dispatcher, err := crypto.ParseRecipients(cmp.Or(object.Status.Ledger, &v1alpha1.LedgerStatus{}).Recipient)
	if err != nil {
		return nil, nil, exitf(exitRefused, "the object has not reached its ledger yet. %s",
			readyOf(object.Status.Conditions).Message)
	}
	state, err := a.open(name)
	if err != nil {
		return nil, nil, err
	}
	defer state.Close()
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, nil, err
	}
	file, err := crypto.Seal([]age.Recipient{identity.Recipient()}, func(w io.Writer) error {
		return job.Compress(w, func(zipped io.Writer) error {
			_, err := job.ReadState(io.TeeReader(state, zipped))
			return err
		})
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	key, keyErr := file.Key(identity)
	sealed, err := crypto.SealJSON(v1alpha1.UploadKey{For: object.Namespace + "/" + object.Name, FileKey: key},
		dispatcher...)
	return file, &v1alpha1.Upload{
		Digest: file.Digest(), Size: file.Size(), Key: base64.StdEncoding.EncodeToString(sealed),
	}, errors.Join(keyErr, err)
}

func (a *app) stateRollbackCommand() *cobra.Command {
	spec := v1alpha1.RequestSpec{Action: v1alpha1.ActionRollback}
	do := func(ctx context.Context, object *v1alpha1.Terraform, args []string) error {
		if spec.Version = args[0]; object.Status.State != nil {
			spec.Serial = &object.Status.State.Serial
		}
		return a.demand(ctx, object, spec)
	}
	command := a.onObject("rollback NAME VERSION", "Make an earlier version of managed state the current one",
		cobra.ExactArgs(2), do)
	command.Flags().BoolVar(&spec.Force, "force", false, "skip the checks of lineage and serial")
	return command
}
