package runner

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/terrajob/terrajob/job"
)

const (
	lockFile        = ".terraform.lock.hcl"
	installedFolder = ".terraform/providers"
	// pluginPathFile is where the engine remembers -plugin-dir.
	pluginPathFile = ".terraform/plugin_path"
	platform       = runtime.GOOS + "_" + runtime.GOARCH
)

var constraintsChanged = regexp.MustCompile(`does\s+not\s+match\s+configured\s+version\s+constraint`)

// initWithProviders runs init with the providers that were chosen before, from the cache where it has them.
func (r *run) initWithProviders(ctx context.Context) error {
	w := r.workspace
	_, fromPlan := r.order.Inputs[job.InputPlan]
	upgrade := w.settings.Upgrade && !fromPlan
	lock, _ := w.root.ReadFile(w.inModule(lockFile))
	if !fromPlan && !upgrade {
		var err error
		if lock, err = r.restoreLock(ctx); err != nil {
			return err
		}
	}
	cached := r.fetchProviders(ctx, lockedProviders(lock))
	err := r.initFrom(ctx, cached, lock, upgrade)
	if err != nil && !fromPlan && !bytes.Equal(lock, w.ownLock) && constraintsChanged.MatchString(err.Error()) {
		r.log.Notef("The version constraints changed, so providers are chosen anew.")
		err = errors.Join(w.writeLock(w.ownLock), r.initFrom(ctx, cached, nil, false))
	}
	if err != nil {
		return err
	}
	// An apply reports its lock file too, since the dispatcher takes none from a plan that nobody has reviewed.
	lock, _ = w.root.ReadFile(w.inModule(lockFile))
	if len(lock) > 0 {
		r.result.Lock = &job.ProviderLock{File: string(lock), Base: lockDigest(w.ownLock), Platform: platform}
	}
	r.offerProviders(ctx, lockedProviders(lock), cached)
	return nil
}

// initFrom keeps away from registries altogether when the cache has every provider that lock names.
func (r *run) initFrom(ctx context.Context, cached []job.Provider, lock []byte, upgrade bool) error {
	folder, locked := r.workspace.absolute(providerFolder), lockedProviders(lock)
	missing := slices.ContainsFunc(locked, func(p job.Provider) bool { return !slices.Contains(cached, p) })
	if len(locked) > 0 && !missing && !upgrade {
		if done, err := r.initOffline(ctx, lock); done || err != nil {
			return err
		}
	}
	if len(cached) > 0 && os.Getenv("TF_PLUGIN_CACHE_DIR") == "" {
		_ = os.Setenv("TF_PLUGIN_CACHE_DIR", folder)
		if len(locked) == 0 { // There is no lock file to break.
			_ = os.Setenv("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1")
		}
	}
	return r.engine.init(ctx, upgrade)
}

// initOffline tries init with the cache as its only source, and leaves no trace unless that works.
//
// Given checksums, init hashes each provider twice, which takes seconds for a large one. So it is given none, and the
// one that it records is looked up in lock instead. No provider runs before then, and with the checksums back in
// place every later command of the engine makes its own check.
func (r *run) initOffline(ctx context.Context, lock []byte) (done bool, err error) {
	w := r.workspace
	if err := w.writeLock(withoutChecksums(lock)); err != nil {
		return false, err
	}
	if r.engine.tryInitFrom(ctx, w.absolute(providerFolder)) {
		recorded, _ := w.root.ReadFile(w.inModule(lockFile)) // If it is unreadable, nothing matches.
		if restored, match := restoreChecksums(recorded, lock); match {
			r.log.Notef("Initialized, with %d providers from the cache.", len(lockedProviders(restored)))
			return true, w.writeLock(restored)
		}
	}
	return false, errors.Join(
		w.writeLock(lock), w.root.RemoveAll(w.inModule(installedFolder)),
		removeIfPresent(w.root, w.inModule(pluginPathFile)))
}

// restoreLock puts back the lock file of the object's last run, while the module's own is as it was then.
func (r *run) restoreLock(ctx context.Context) ([]byte, error) {
	var kept job.ProviderLock
	if err := r.bucket.read(ctx, job.InputLock, fromJSON(&kept)); err != nil {
		return nil, err
	}
	lock := chooseLock(r.workspace.ownLock, kept)
	return lock, r.workspace.writeLock(lock)
}

func chooseLock(own []byte, kept job.ProviderLock) []byte {
	elsewhere := kept.Platform != platform
	switch {
	case kept.File == "" || kept.Base != lockDigest(own) || (elsewhere && len(own) > 0):
		return own
	case elsewhere:
		return withoutChecksums([]byte(kept.File))
	}
	return []byte(kept.File)
}
