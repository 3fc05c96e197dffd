package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/seal"
)

func keyCommand(ui *console, conn connector) *cobra.Command {
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Change the fleet key while the fleet runs",
		Long: `Change the fleet key while the fleet runs. Connections, tokens, logins and sessions
are kept, and afterwards the old key opens nothing in the store. If it is
interrupted, the fleet goes on working, and the same command finishes it.

A key in the data folder is replaced by a new one. For a key that is kept elsewhere,
make the new one, put it beside the old wherever processes read that when they
start, and name it with --new-key-file.

A running process that has only the old key is sent the new one over NATS, sealed
under the old. If someone who has the old key may be listening, use --no-handover.`,
		Example: `  toolberth key rotate
  toolberth key rotate --nats nats://nats:4222 --key-file old.key --new-key-file new.key --yes`,
		Args: takes(),
	}
	r := keyRotation{ui: ui, conn: conn}
	rotate.Flags().BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	rotate.Flags().StringVar(&r.newKeyFile, "new-key-file", "", "`file` with the new key, which is needed unless the data folder keeps the key")
	rotate.Flags().BoolVar(&r.noHandover, "no-handover", false, "never send the new key over NATS: each process must have been given it")
	rotate.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := r.readNewKey(); err != nil {
			return err
		}
		return conn.writing().withFleet(cmd.Context(), func(f *node.Fleet) error { return r.run(cmd.Context(), f) })
	}
	cmd := &cobra.Command{Use: "key", Short: "Rotate the fleet key"}
	cmd.AddCommand(rotate)
	return cmd
}

// keyRotation is one run of key rotate.
type keyRotation struct {
	ui              *console
	conn            connector
	yes, noHandover bool
	newKeyFile      string
	// given is the text of that file, which may have the old key too.
	given string
}

func (r *keyRotation) readNewKey() error {
	if r.newKeyFile == "" {
		return nil
	}
	text, err := os.ReadFile(r.newKeyFile)
	if err == nil {
		_, err = seal.Parse(string(text))
	}
	if err != nil {
		return fmt.Errorf("reading --new-key-file %s: %w", r.newKeyFile, err)
	}
	r.given = string(text)
	return nil
}

func (r *keyRotation) run(ctx context.Context, f *node.Fleet) error {
	keys, err := f.Keys()
	if err != nil {
		return err
	}
	_ = keys.Key.Hold(r.given) // there may be none
	ring, err := currentRing(ctx, keys)
	if err != nil {
		return err
	}
	dir, _ := node.DataDir(r.conn.flags.data) // with no folder, it keeps no key
	kept := keptKeys(dir, ring)
	if kept != nil {
		unlock, err := embedded.LockKey(dir)
		if err != nil {
			return err
		}
		defer unlock()
		if ring, err = currentRing(ctx, keys); err != nil { // another run may have ended just now
			return err
		}
		kept = keptKeys(dir, ring)
	}
	text, err := r.newKey(ring, kept)
	if err != nil {
		return err
	}
	next, _ := seal.Parse(text) // it was picked or made
	if err := keys.CheckRotation(ctx, next.ID()); err != nil {
		return err
	}
	if err := r.confirm(ctx); err != nil {
		return err
	}
	if kept != nil || f.DataDir() != "" {
		if err := access.NoteRotation(dir); err != nil {
			return err
		}
	}
	// The folder has both keys for as long as the store may need either.
	if kept != nil && !slices.Contains(kept, text) {
		if err := embedded.WriteKey(dir, strings.Join(append(kept, text), ",")); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, backupTimeout)
	defer cancel()
	rotation := keyring.Rotation{NewKey: text, Handover: !r.noHandover, Reached: r.printStep}
	if err := admin.RotateKey(ctx, r.conn.operator(), f.Store, r.conn.log, keys, rotation); err != nil {
		return err
	}
	where := "Give only the new key to processes that start from now on."
	if kept != nil {
		if err := embedded.WriteKey(dir, text); err != nil {
			return err
		}
		where = "It is in " + embedded.KeyPath(dir) + ". Renew any copy of it, such as what `toolberth env` has exported."
	}
	if ring.KeyID == next.ID() && !ring.Rotating() {
		r.ui.out.Printf("The fleet had key %s already, and the rotation to it is finished. The key was not changed again.\n", next.ID())
	} else {
		r.ui.out.Printf("The fleet now has key %s, and the old key opens nothing in the store.\n", next.ID())
	}
	r.ui.errOut.Printf("%s\nEarlier backups still open with the old key: make a new one, and delete them.\n", where)
	return nil
}

func currentRing(ctx context.Context, keys *keyring.Holder) (seal.Ring, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	fleet, err := keys.Sync(ctx)
	return fleet.Ring, err
}

// keptKeys returns the keys in a data folder, or nil if they are not this fleet's.
func keptKeys(dir string, ring seal.Ring) []string {
	text, _ := embedded.ReadKey(dir) // it may have none
	if key, err := seal.Parse(text); err != nil || !key.Holds(ring.KeyID) && !key.Holds(ring.OldKeyID) {
		return nil
	}
	return seal.Split(text)
}

// newKey returns the key to rotate to. A folder with several has that of a run that was cut short.
func (r *keyRotation) newKey(ring seal.Ring, kept []string) (string, error) {
	text := r.given
	if text == "" && len(kept) > 1 {
		text = strings.Join(kept, ",")
	}
	switch picked := keyring.Pick(ring, text); {
	case picked != "":
		return picked, nil
	case ring.Rotating():
		return "", fmt.Errorf("a rotation to key %s is unfinished: finish it, by naming that key with --new-key-file", ring.Newest())
	case text != "":
		return "", errors.New("the fleet has had the key in --new-key-file already: make a new one with `openssl rand -base64 32`")
	case kept == nil:
		return "", errors.New("this fleet's key is not in the data folder, so the new one is yours to keep: " +
			"make it with `openssl rand -base64 32 > new.key`, and pass --new-key-file new.key")
	}
	return seal.Generate(), nil
}

func (r *keyRotation) confirm(ctx context.Context) error {
	switch {
	case r.yes:
	case !term.IsTerminal(int(os.Stdin.Fd())):
		return errors.New("nothing was changed: there is no terminal to ask on, so pass --yes to go ahead")
	case !r.ui.confirm(ctx, "Change the fleet key? Every copy of the present one will stop working."):
		return errors.New("nothing was changed")
	}
	return nil
}

func (r *keyRotation) printStep(step keyring.Step) error {
	r.ui.errOut.Printf("%s\n", map[keyring.Step]string{
		keyring.Announced: "Waiting for every process to have the new key.",
		keyring.Switched:  "Resealing the store.",
		keyring.Resealed:  "The store is under the new key.",
		keyring.Retired:   "Waiting for every process to drop the old key.",
	}[step])
	return nil
}
