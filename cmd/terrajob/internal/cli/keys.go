package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/store"
)

func (a *app) keysCommand() *cobra.Command {
	return parent("keys", "Back up, rotate and recover a zone's keyring",
		a.keysExportCommand(), a.keysRotateCommand(), a.keysStatusCommand(), a.keysRetireCommand(),
		a.keysRecoverCommand())
}

func (a *app) keysExportCommand() *cobra.Command {
	var z zoneFlags
	var public bool
	do := func(ctx context.Context, _ []string) error {
		keyring, _, err := a.keyring(ctx, &z)
		if err != nil {
			return err
		}
		text := keyring.Marshal()
		if public {
			text = keyring.PublicKeys().PEM()
		}
		_, err = a.out.Write(text)
		return err
	}
	command := a.online("export", "Print the keyring, secrets included, for a backup", cobra.NoArgs, do)
	command.Flags().BoolVar(&public, "public", false, "print only the public keys, for auditors")
	return z.bind(command)
}

func (a *app) saveKeyring(ctx context.Context, secret *corev1.Secret, keyring *crypto.Keyring) error {
	secret.Data[v1alpha1.KeyringKey] = keyring.Marshal()
	return a.api.Update(ctx, secret) // A rival's change is a conflict, so no key is lost.
}

func (a *app) keysRotateCommand() *cobra.Command {
	var z zoneFlags
	do := func(ctx context.Context, _ []string) error {
		keyring, secret, err := a.keyring(ctx, &z)
		if err == nil {
			keyring, err = keyring.Rotate(time.Now())
		}
		if err == nil {
			err = a.saveKeyring(ctx, secret, keyring)
		}
		if err == nil {
			a.say(`The current key is now %s. "terrajob keys status" shows what still needs older ones. `+
				`Renew your backup, and give auditors "terrajob keys export --public".`, keyring.CurrentKey())
		}
		return err
	}
	return z.bind(a.online("rotate", "Add a key, with which the dispatcher encrypts all that is current again",
		cobra.NoArgs, do))
}

// A keyStatus counts what would be lost with a key.
type keyStatus struct {
	crypto.KeyInfo
	Current bool `json:"current"`
	// Ledgers counts the newest records that need it, and History the older versions of state and outputs of runs.
	Ledgers int `json:"ledgers"`
	History int `json:"history"`
	example string
}

func statusOf(ctx context.Context, opened *store.Store, key crypto.KeyInfo) (keyStatus, error) {
	status := keyStatus{KeyInfo: key, Current: key.ID == opened.Keyring().CurrentKey()}
	if status.Current || key.Retired {
		return status, nil
	}
	without, err := opened.Keyring().Retire(key.ID)
	if err != nil {
		return status, err
	}
	needs, err := opened.Needs(ctx, without)
	for _, need := range needs {
		if need.History {
			status.History++
		} else {
			status.Ledgers++
		}
		if status.example == "" || !need.History {
			status.example = need.Key
		}
	}
	return status, err
}

func (a *app) keysStatusCommand() *cobra.Command {
	var z zoneFlags
	var output format
	do := func(ctx context.Context, _ []string) error {
		opened, _, err := a.openStore(ctx, &z)
		if err != nil {
			return err
		}
		var statuses []keyStatus
		rows := [][]string{{"KEY", "AGE", "USE"}}
		for _, key := range opened.Keyring().Keys() {
			status, err := statusOf(ctx, opened, key)
			if err != nil {
				return err
			}
			statuses = append(statuses, status)
			rows = append(rows, []string{key.ID, ago(key.Created), status.use()})
		}
		return write(a, output, statuses, func() { a.table(rows) })
	}
	command := a.online("status", "List the keys, and what still needs each", cobra.NoArgs, do)
	output.bind(command)
	return z.bindStore(command)
}

func (s keyStatus) use() string {
	switch {
	case s.Current:
		return "current"
	case s.Retired:
		return "retired"
	case s.Ledgers > 0:
		return fmt.Sprintf("needed by the newest record of %d objects", s.Ledgers)
	case s.History > 0:
		return fmt.Sprintf("needed by %d older versions and run outputs", s.History)
	}
	return "not needed"
}

func (a *app) keysRetireCommand() *cobra.Command {
	var z zoneFlags
	var loseHistory bool
	do := func(ctx context.Context, args []string) error {
		opened, secret, err := a.openStore(ctx, &z)
		if err != nil {
			return err
		}
		without, err := opened.Keyring().Retire(args[0])
		if err != nil {
			return exitf(exitRefused, "%v", err)
		}
		switch status, err := statusOf(ctx, opened, crypto.KeyInfo{ID: args[0]}); {
		case err != nil:
			return err
		case status.Ledgers > 0:
			return exitf(exitRefused,
				"the key is %s, such as %s; wait for their runs to end, or mend what stalls them",
				status.use(), status.example)
		case status.History > 0 && !loseHistory:
			return exitf(exitRefused,
				"the key is %s, such as %s; wait until retention has removed them, or pass --lose-history",
				status.use(), status.example)
		}
		if err := a.saveKeyring(ctx, secret, without); err != nil {
			return err
		}
		a.say("Key %s is retired. Its public part stays, so that old records still verify.", args[0])
		return nil
	}
	command := a.online("retire KEY", "Remove the private parts of a key that nothing needs", cobra.ExactArgs(1), do)
	command.Flags().BoolVar(&loseHistory, "lose-history", false,
		"retire it although older versions and logs then open only with a recovery key")
	return z.bindStore(command)
}

func (a *app) keysRecoverCommand() *cobra.Command {
	var z zoneFlags
	var identityFile, publicFile string
	do := func(ctx context.Context, _ []string) error {
		keyring, err := a.recoverKeyring(ctx, &z, identityFile, publicFile)
		if err != nil {
			return err
		}
		key, err := a.keyringKey(ctx, &z)
		if err != nil {
			return err
		}
		err = a.api.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Data:       map[string][]byte{v1alpha1.KeyringKey: keyring.Marshal()},
		})
		if apierrors.IsAlreadyExists(err) {
			return exitf(exitRefused, "the Secret %s exists, and is not overwritten; if it is the wrong keyring, "+
				"back it up and delete it", key)
		}
		if err == nil {
			a.say("Restored the keyring of the store %s as the Secret %s. Its current key is %s.",
				keyring.StoreID(), key, keyring.CurrentKey())
		}
		return err
	}
	command := a.online("recover --identity FILE", "Restore a lost keyring from the bucket, with a recovery key",
		cobra.NoArgs, do)
	command.Flags().StringVar(&identityFile, "identity", "", "file with the age identity of a recovery recipient")
	command.Flags().StringVar(&publicFile, "public-key", "",
		`file from "keys export --public", to make sure that the backup is not a forgery`)
	return z.bindStore(command)
}

func (a *app) recoverKeyring(
	ctx context.Context, z *zoneFlags, identityFile, publicFile string,
) (*crypto.Keyring, error) {
	if identityFile == "" {
		return nil, exitf(exitUsage, "give the recovery key with --identity")
	}
	text, err := a.readFile(identityFile)
	if err != nil {
		return nil, err
	}
	identities, err := age.ParseIdentities(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a file from age-keygen", identityFile)
	}
	bucket, err := a.bucket(ctx, z)
	if err != nil {
		return nil, err
	}
	keyring, err := store.RecoverKeyring(ctx, bucket, identities)
	if err != nil || publicFile == "" {
		return keyring, err
	}
	known, err := a.readPublicKeys(publicFile)
	if err != nil {
		return nil, err
	}
	// Anyone can copy a public key into a forged keyring, but not the private key that signs for it.
	if !slices.ContainsFunc(keyring.Keys(), func(key crypto.KeyInfo) bool {
		return !key.Retired && known[key.ID] != nil
	}) {
		return nil, exitf(exitFinding,
			"the backup holds the private part of no key in %s: it is forged, or that file is too old", publicFile)
	}
	return keyring, nil
}

func (a *app) readPublicKeys(name string) (crypto.PublicKeys, error) {
	text, err := a.readFile(name)
	if err != nil {
		return nil, err
	}
	keys, err := crypto.ParsePublicKeys(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return keys, nil
}
