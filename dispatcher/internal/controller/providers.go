package controller

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

// maxOffered bounds the providers in an order.
const maxOffered = 64

// providerPath bounds what a Job may call a provider, since that becomes a path in later Jobs.
var providerPath = regexp.MustCompile(`^\w[\w.:-]{0,127}(/\w[\w.+-]{0,127}){4}$`)

// offerProviders lists the cache of the object's own namespace, and no other.
func (p *pass) offerProviders(ctx context.Context, grace time.Duration) ([]job.CachedProvider, error) {
	cached, err := p.zone.Providers(ctx, p.name.Namespace)
	if err != nil {
		return nil, err
	}
	var offered []job.CachedProvider
	for _, entry := range cached[:min(len(cached), maxOffered)] {
		url, err := p.zone.Store.PresignProvider(ctx, entry, p.URLLifetime+grace)
		if err != nil {
			return nil, err
		}
		offered = append(offered, job.CachedProvider{
			Provider: job.Provider(entry.Provider),
			Input:    job.Input{URL: url.Address, Digest: entry.Digest, Size: entry.Size, Key: entry.FileKey},
		})
	}
	return offered, nil
}

// cacheProviders moves the providers that a run downloaded into its namespace's cache.
func (p *pass) cacheProviders(ctx context.Context, outputs runOutputs, result job.Result) error {
	p.Metrics.ProviderCache.WithLabelValues("hit").Add(float64(min(max(result.CacheHits, 0), maxOffered)))
	p.Metrics.ProviderCache.WithLabelValues("miss").Add(float64(min(len(result.Providers), job.ProviderSlots)))
	var errs []error
	for _, broken := range result.BrokenProviders[:min(len(result.BrokenProviders), job.ProviderSlots)] {
		errs = append(errs, p.zone.Store.DropProvider(ctx, p.name.Namespace, store.ProviderID(broken)))
		p.zone.ForgetProviders(p.name.Namespace)
	}
	for slot := range job.ProviderSlots {
		name := job.ProviderOutput(slot)
		provider, used := result.Providers[name]
		if used && providerPath.MatchString(provider.Source+"/"+provider.Version+"/"+provider.Platform) {
			errs = append(errs, p.cacheProvider(ctx, outputs, name, result.Outputs[name].Digest,
				store.ProviderID(provider)),
				p.ledger.Discard(ctx, store.RunKey(outputs.run, string(name))))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) cacheProvider(
	ctx context.Context, outputs runOutputs, name job.OutputName, digest string, id store.ProviderID,
) error {
	defer p.zone.LockProviders(p.name.Namespace)() // Of Jobs that started cold together, only one's copy is moved.
	cached, err := p.zone.Providers(ctx, p.name.Namespace)
	if err != nil || slices.ContainsFunc(cached, func(c store.CachedProvider) bool { return c.Provider == id }) {
		return err
	}
	file, err := outputs.fetch(ctx, name, digest, maxOutput)
	if err != nil {
		return err
	}
	defer file.Close()
	key, err := file.Key(outputs.identity)
	if err != nil {
		return err
	}
	defer p.zone.ForgetProviders(p.name.Namespace)
	return p.zone.Store.AddProvider(ctx, p.name.Namespace, id, file, key, p.Now())
}
