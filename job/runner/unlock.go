package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/terrajob/terrajob/job"
)

// unlocking runs command, and again after releasing a lock that is stale or that a person named.
func (r *run) unlocking(ctx context.Context, command func() error) error {
	err := command()
	lock, locked := errors.AsType[*lockError](err)
	if !locked || !lock.mayRelease(r.order.State) {
		return err
	}
	r.log.Notef("Releasing the lock %s, which %s left.", lock.id, lock.who)
	if err := r.engine.cli.ForceUnlock(ctx, lock.id); err != nil {
		return explain(job.ReasonStateLocked, err)
	}
	return command()
}

// mayRelease is true for the lock that a person named, and for one that a Job of this object is known to have left.
func (e *lockError) mayRelease(terms job.StateTerms) bool {
	_, host, _ := strings.Cut(e.who, "@")
	own := terms.OwnHosts != "" && strings.HasPrefix(host, terms.OwnHosts)
	return e.id == terms.Unlock || (own && !slices.Contains(terms.UnseenHosts, host))
}
