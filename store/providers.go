package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/terrajob/terrajob/crypto"
)

const (
	providersFolder = "/_providers/"
	entryEnding     = ".json"
)

// A ProviderID names a provider package.
type ProviderID struct {
	Source   string `json:"source"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
}

// A CachedProvider is the signed entry for one package in a namespace's cache.
type CachedProvider struct {
	Kind      string     `json:"kind"`
	Version   int        `json:"version"`
	Store     string     `json:"store"`
	Namespace string     `json:"namespace"`
	Provider  ProviderID `json:"provider"`
	Added     time.Time  `json:"added"`
	// Key is relative to the store.
	Key    string `json:"key"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
	// SealedKey is FileKey as an age file. It spares each run a read of the whole package.
	SealedKey []byte         `json:"sealedKey"`
	FileKey   crypto.FileKey `json:"-"`
}

func (s *Store) providerStem(namespace string, id ProviderID) string {
	return namespace + providersFolder + s.keyring.Fingerprint(namespace, id.Source, id.Version, id.Platform)
}

// Providers lists a namespace's cache, newest first. An entry that was not signed for that namespace is deleted.
func (s *Store) Providers(ctx context.Context, namespace string) ([]CachedProvider, error) {
	entries, err := list(ctx, s.bucket, Query{Prefix: namespace + providersFolder})
	if err != nil {
		return nil, err
	}
	var providers []CachedProvider
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Key, entryEnding) {
			continue
		}
		document, err := readDocument(ctx, s.bucket, entry.Key)
		if errors.Is(err, ErrUnavailable) {
			return nil, err
		}
		if provider, genuine := s.parseProvider(document, namespace); genuine {
			providers = append(providers, provider)
		} else {
			_ = s.bucket.Delete(ctx, entry.Key) // If it stays, it only keeps one provider out of the cache.
		}
	}
	slices.SortFunc(providers, func(a, b CachedProvider) int { return b.Added.Compare(a.Added) })
	return providers, nil
}

func (s *Store) parseProvider(document []byte, namespace string) (provider CachedProvider, genuine bool) {
	payload, _, err := s.keyring.PublicKeys().Verify(document)
	if err != nil || json.Unmarshal(payload, &provider) != nil {
		return provider, false
	}
	provider.FileKey, err = crypto.OpenJSON[crypto.FileKey](provider.SealedKey, s.keyring.Identities()...)
	return provider, err == nil && provider.Kind == "provider" && provider.Version == formatVersion &&
		provider.Store == s.keyring.StoreID() && provider.Namespace == namespace
}

// AddProvider caches a package that a run of the namespace uploaded. Of rivals, the first wins.
func (s *Store) AddProvider(
	ctx context.Context, namespace string, id ProviderID, file *crypto.File, key crypto.FileKey, now time.Time,
) error {
	stem := s.providerStem(namespace, id)
	provider := CachedProvider{
		Kind:      "provider",
		Version:   formatVersion,
		Store:     s.keyring.StoreID(),
		Namespace: namespace,
		Provider:  id,
		Added:     now.UTC(),
		Key:       stem + "-" + file.Digest()[:16] + ".tar.zst.age",
		Digest:    file.Digest(),
		Size:      file.Size(),
	}
	var err error
	if provider.SealedKey, err = crypto.SealJSON(key, s.recipients...); err != nil {
		return err
	}
	payload, err := json.Marshal(provider)
	if err != nil {
		return err
	}
	if err := createOnce(ctx, s.bucket, provider.Key, file); err != nil {
		return err
	}
	if err := createDocument(ctx, s.bucket, stem+entryEnding, s.keyring.Sign(payload)); !errors.Is(err, ErrExists) {
		return err
	}
	return nil
}

// DropProvider removes a package's entry, so that the next run to download it caches it anew.
func (s *Store) DropProvider(ctx context.Context, namespace string, id ProviderID) error {
	return s.bucket.Delete(ctx, s.providerStem(namespace, id)+entryEnding)
}

// PresignProvider returns a URL to read a cached package.
func (s *Store) PresignProvider(ctx context.Context, provider CachedProvider, lifetime time.Duration) (URL, error) {
	return s.bucket.Presign(ctx, provider.Key, Access{Operation: Read, Lifetime: lifetime})
}

// PruneProviders deletes what has been in a namespace's cache for longer than age, and returns the bytes that stay. A
// run that loses a package to it downloads the provider instead.
func (s *Store) PruneProviders(
	ctx context.Context, namespace string, age time.Duration, now time.Time,
) (size int64, err error) {
	entries, err := list(ctx, s.bucket, Query{Prefix: namespace + providersFolder})
	for _, entry := range entries {
		if err != nil || now.Sub(entry.Modified) <= age {
			size += entry.Size
		} else {
			err = s.bucket.Delete(ctx, entry.Key)
		}
	}
	return size, err
}

// Names lists the objects that have a folder in the store.
func (s *Store) Names(ctx context.Context) ([]Name, error) { return Names(ctx, s.bucket) }
