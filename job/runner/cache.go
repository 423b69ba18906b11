package runner

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/terrajob/terrajob/job"
)

// fetchProviders unpacks cached providers into providerFolder, and returns those that arrived. The cache only saves
// time, so its failures are logged and no more.
func (r *run) fetchProviders(ctx context.Context, wanted []job.Provider) []job.Provider {
	if len(wanted) == 0 {
		wanted = r.likelyProviders()
	}
	var fetched []job.Provider
	for _, provider := range wanted {
		if cachedInput(r.order, provider).URL == "" {
			continue
		}
		start := time.Now()
		if err := r.fetchProvider(ctx, provider); err != nil {
			r.log.Notef("The cached provider %s %s is not used: %v", provider.Source, provider.Version, err)
			_ = r.workspace.root.RemoveAll(path.Join(providerFolder, provider.Folder()))
			if reasonOf(err) != job.ReasonStoreUnavailable {
				r.result.BrokenProviders = append(r.result.BrokenProviders, provider)
			}
			continue
		}
		r.log.Notef("Fetched the provider %s %s from the cache in %.1fs.",
			provider.Source, provider.Version, time.Since(start).Seconds())
		fetched = append(fetched, provider)
	}
	r.result.CacheHits = len(fetched)
	return fetched
}

func cachedInput(order job.Order, provider job.Provider) job.Input {
	for _, cached := range order.Providers {
		if cached.Provider == provider {
			return cached.Input
		}
	}
	return job.Input{}
}

func (r *run) fetchProvider(ctx context.Context, provider job.Provider) error {
	folder := path.Join(providerFolder, provider.Folder())
	if err := r.workspace.root.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	root, err := r.workspace.root.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return r.bucket.stream(ctx, cachedInput(r.order, provider), func(compressed io.Reader) error {
		archive, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(4), zstd.WithDecoderLowmem(false),
			zstd.IgnoreChecksum(true))
		if err != nil {
			return err
		}
		defer archive.Close()
		return job.WalkTar(archive, ownBounds, unpackInto(root, time.Now()))
	})
}

// offerProviders uploads the providers that init downloaded, for the dispatcher to put in the cache.
func (r *run) offerProviders(ctx context.Context, installed, cached []job.Provider) {
	r.result.Providers = map[job.OutputName]job.Provider{}
	for _, provider := range installed {
		slot := job.ProviderOutput(len(r.result.Providers))
		folder, downloaded := r.workspace.installedAt(provider)
		if _, free := r.order.Outputs[slot]; !free || !downloaded || slices.Contains(cached, provider) {
			continue
		}
		if err := r.bucket.putBriefly(ctx, slot, packProvider(folder)); err != nil {
			r.log.Notef("The provider %s %s is not cached: %v", provider.Source, provider.Version, err)
			return
		}
		r.result.Providers[slot] = provider
	}
}

func packProvider(folder string) func(io.Writer) error {
	return func(w io.Writer) error {
		compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedDefault))
		if err != nil {
			return err
		}
		err = job.WriteTar(compressed, func(add func(job.Entry, io.Reader) error) error {
			return packTree(folder, ".", func(string, fs.FileInfo) bool { return true }, add)
		})
		return errors.Join(err, compressed.Close())
	}
}

// likelyProviders guesses what a module without a lock file needs: the newest cached version of each provider that
// its folder names. A wrong guess costs only time.
func (r *run) likelyProviders() []job.Provider {
	var text []byte
	entries, _ := fs.ReadDir(r.workspace.root.FS(), r.workspace.inModule("."))
	for _, entry := range entries {
		if job.IsModuleFile(entry.Name(), r.workspace.settings.Engine) {
			content, _ := r.workspace.root.ReadFile(r.workspace.inModule(entry.Name()))
			text = append(text, content...)
		}
	}
	otherRegistry := map[string]string{
		"opentofu": "registry.terraform.io/", "terraform": "registry.opentofu.org/",
	}[r.workspace.settings.Engine]
	var likely []job.Provider
	for _, cached := range r.order.Providers { // The newest come first.
		name := path.Base(cached.Source)
		named := bytes.Contains(text, []byte(`/`+name+`"`)) || bytes.Contains(text, []byte(`"`+name+`_`))
		if named && cached.Platform == platform && !strings.HasPrefix(cached.Source, otherRegistry) &&
			!slices.ContainsFunc(likely, func(p job.Provider) bool { return p.Source == cached.Source }) {
			likely = append(likely, cached.Provider)
		}
	}
	return likely
}

// installedAt returns the folder that init installed a provider in, unless that is part of the image or a volume.
func (w *workspace) installedAt(provider job.Provider) (string, bool) {
	folder, err := filepath.EvalSymlinks(w.absolute(w.inModule(path.Join(installedFolder, provider.Folder()))))
	downloaded := strings.HasPrefix(folder, w.absolute(w.inModule(".terraform"))) ||
		strings.HasPrefix(folder, w.absolute(providerFolder))
	return folder, err == nil && downloaded
}
