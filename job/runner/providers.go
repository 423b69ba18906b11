package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrajob/terrajob/job"
)

const (
	lockFile        = ".terraform.lock.hcl"
	installedFolder = ".terraform/providers"
	platform        = runtime.GOOS + "_" + runtime.GOARCH
)

var constraintsChanged = regexp.MustCompile(`does\s+not\s+match\s+configured\s+version\s+constraint`)

// initWithProviders runs init with the providers that were chosen before, from the cache where it has them.
func (r *run) initWithProviders(ctx context.Context) error {
	w := r.workspace
	_, fromPlan := r.order.Inputs[job.InputPlan]
	upgrade := w.settings.Upgrade && !fromPlan
	own, _ := w.root.ReadFile(w.inModule(lockFile))
	lock := own
	if !fromPlan && !upgrade {
		var err error
		if lock, err = r.restoreLock(ctx, own); err != nil {
			return err
		}
	}
	cached := r.fetchProviders(ctx, lockedProviders(lock))
	err := r.initFrom(ctx, cached, lockedProviders(lock), upgrade)
	if err != nil && !bytes.Equal(lock, own) && constraintsChanged.MatchString(err.Error()) {
		r.log.Notef("The version constraints changed, so providers are chosen anew.")
		err = errors.Join(w.writeLock(own), r.initFrom(ctx, cached, nil, false))
	}
	if err != nil {
		return err
	}
	lock, _ = w.root.ReadFile(w.inModule(lockFile))
	if !fromPlan && len(lock) > 0 {
		r.result.Lock = &job.ProviderLock{File: string(lock), Base: lockDigest(own)}
	}
	r.offerProviders(ctx, lockedProviders(lock), cached)
	return nil
}

// initFrom keeps away from registries altogether when the cache has every locked provider. Either way the engine
// checks each provider against the lock file.
func (r *run) initFrom(ctx context.Context, cached, locked []job.Provider, upgrade bool) error {
	folder := r.workspace.absolute(providerFolder)
	missing := slices.ContainsFunc(locked, func(p job.Provider) bool { return !slices.Contains(cached, p) })
	if len(locked) > 0 && !missing && !upgrade {
		if r.engine.tryInit(ctx, tfexec.PluginDir(folder)) == nil {
			r.log.Notef("Initialized, with %d providers from the cache.", len(locked))
			return nil
		}
		// The engine would remember the folder as its only source.
		if err := removeIfPresent(r.workspace.root, r.workspace.inModule(".terraform/plugin_path")); err != nil {
			return err
		}
	}
	if len(cached) > 0 && os.Getenv("TF_PLUGIN_CACHE_DIR") == "" {
		_ = os.Setenv("TF_PLUGIN_CACHE_DIR", folder)
		if len(locked) == 0 { // There is no lock file to break.
			_ = os.Setenv("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1")
		}
	}
	return r.engine.init(ctx, tfexec.Upgrade(upgrade))
}

// restoreLock puts back the lock file of the object's last run, while the module's own is as it was then.
func (r *run) restoreLock(ctx context.Context, own []byte) ([]byte, error) {
	var kept job.ProviderLock
	if err := r.bucket.read(ctx, job.InputLock, fromJSON(&kept)); err != nil || kept.File == "" || kept.Base != lockDigest(own) {
		return own, err
	}
	return []byte(kept.File), r.workspace.writeLock([]byte(kept.File))
}

func (w *workspace) writeLock(content []byte) error {
	if len(content) == 0 {
		return removeIfPresent(w.root, w.inModule(lockFile))
	}
	return writePrivate(w.root, w.inModule(lockFile), content)
}

func lockDigest(content []byte) string {
	if len(content) == 0 {
		return ""
	}
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func lockedProviders(lock []byte) []job.Provider {
	body, _ := parseHCL(lock, lockFile)
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"source"}}}})
	var providers []job.Provider
	for _, block := range content.Blocks {
		attributes, _ := block.Body.JustAttributes()
		if attribute := attributes["version"]; attribute != nil {
			if version, _ := attribute.Expr.Value(nil); version.Type() == cty.String && version.IsKnown() && !version.IsNull() {
				providers = append(providers, job.Provider{Source: block.Labels[0], Version: version.AsString(), Platform: platform})
			}
		}
	}
	return providers
}
