//go:build e2e

package e2e

import (
	"archive/zip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/e2e/internal/tools"
)

// providerZip is the real local provider, packed as a registry would serve it.
var providerZip = sync.OnceValue(func() string { return zipProvider(tools.Engines, "local", zip.Store) })

func zipProvider(from tools.Set, name string, method uint16) string {
	program := must(filepath.Glob(from.Folder() + "/plugins/*/hashicorp/" + name + "/*/*/terraform-provider-*"))[0]
	var packed strings.Builder
	archive, header := zip.NewWriter(&packed), &zip.FileHeader{Name: "terraform-provider-local", Method: method}
	header.SetMode(0o755)
	must(must(archive.CreateHeader(header)).Write(must(os.ReadFile(program))))
	must(0, archive.Close())
	return packed.String()
}

// mirror serves the provider registry.test/acme/local, and returns the part of a spec that uses the mirror.
func (w *tenant) mirror(archive string, versions ...string) string {
	index := map[string]struct{}{}
	for _, version := range versions {
		index[version] = struct{}{}
		w.serveJSON("mirror/registry.test/acme/local/"+version+".json", `{"archives": {"linux_amd64": {"url": "provider.zip"}}}`)
	}
	w.serveJSON("mirror/registry.test/acme/local/index.json", `{"versions": `+string(must(json.Marshal(index)))+`}`)
	w.serve("mirror/registry.test/acme/local/provider.zip", archive)
	w.secret("cli", files{"ca": outside.ca, "mirror.tfrc": fmt.Sprintf("provider_installation {\n network_mirror { url = %q }\n}\n", outsideTLSURL+"/"+w.namespace+"/mirror/")})
	return `cliConfigSecretRef: {name: cli}, fileMappings: [{secretRef: {name: cli, key: ca}, location: home, path: ca.pem}],
		runnerPodTemplate: {spec: {env: [{name: SSL_CERT_FILE, value: /home/runner/ca.pem}]}}`
}

func (w *tenant) serveJSON(path, content string) {
	w.handle(path, func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(reply, content)
	})
}

func (w *tenant) downloads() int { return w.count("mirror/registry.test/acme/local/provider.zip") }

func needsProvider(constraint string) string {
	return `terraform {
		required_providers {
			local = { source = "registry.test/acme/local", version = "` + constraint + `" }
		}
	}
	data "local_file" "self" { filename = "main.tf" }
	` + sized
}

func TestProvidersAreDownloadedOnce(t *testing.T) {
	w := parallel(t)
	spec := w.mirror(providerZip(), "1.0.0") + ", approvePlan: auto, sourceRef: {kind: ConfigMap, name: module}"
	w.module("module", needsProvider(">= 1"))
	const stacks = 8 // Twice the namespace's cap. BenchmarkColdCache has twenty at once.
	round := func(first, count int) {
		for i := range count {
			w.create(fmt.Sprint("stack", first+i), spec)
		}
		for i := range count {
			w.await(fmt.Sprint("stack", first+i), "Applied")
		}
	}
	round(0, stacks)
	cache := "terrajob/v1/" + w.namespace + "/_providers/"
	equal(t, "the objects in the cache", len(keysBelow(t, cache, "")), 2)
	downloads, lookups := w.downloads(), w.count("mirror/registry.test/acme/local/index.json")
	contains(t, w.cli("sync", "stack0"), "1 providers from the cache")
	equal(t, "the lookups for a stack that has run", w.count("mirror/registry.test/acme/local/index.json"), lookups)
	round(stacks, 2)
	equal(t, "the downloads", w.downloads(), downloads)

	// A damaged package is not used, and is replaced.
	writeObject(keysBelow(t, cache, ".age")[0], []byte("poison"))
	contains(t, w.cli("sync", "stack0"), "is not used")
	eventually(t, "the cache is mended", func() bool { return len(keysBelow(t, cache, "")) == 3 })

	// Nor is one that another namespace's run uploaded, even when the bucket offers it with its signed entry.
	other := alone(t)
	for _, key := range keysBelow(t, cache, "") {
		writeObject(strings.Replace(key, w.namespace, other.namespace, 1), readObject(key))
	}
	other.applied("app", needsProvider(">= 1"), other.mirror(providerZip(), "1.0.0"))
	equal(t, "the other namespace's downloads", other.downloads(), 1)
}

func TestProviderVersionsAreKept(t *testing.T) {
	eachEngine(t, func(w *tenant, engine string) {
		version := func() string {
			w.Helper()
			return regexp.MustCompile(`local v\d`).FindString(w.cli("exec", "app", "--", "version"))
		}
		w.module("app", needsProvider(">= 1"))
		w.create("app", engine+", "+w.mirror(providerZip(), "1.0.0"))
		id := w.await("app", "PlanWaiting").Status.Plan.Pending
		w.mirror(providerZip(), "1.0.0", "2.0.0", "3.0.0")
		w.cli("approve", "app", id)
		equal(w, "the provider after newer ones appeared", version(), "local v1")
		before := w.await("app", "Applied")
		w.module("app", needsProvider(">= 2, < 3"))
		before = w.awaitAfter(before, "Applied")
		w.module("app", needsProvider(">= 2"))
		w.awaitAfter(before, "Applied")
		equal(w, "the provider after the constraints changed", version(), "local v2")
		w.patch("app", "upgradeOnInit: true")
		contains(w, w.cli("logs", "app", "--run="+w.await("app", "Applied").Status.Run.ID), "v3.0.0")
	})
}

func TestCachedProviderIsCheckedAgainstTheLockFile(t *testing.T) {
	w := parallel(t)
	spec := w.mirror(providerZip(), "1.0.0")
	w.applied("warm", needsProvider(">= 1"), spec)
	w.configMap("app", files{"main.tf": needsProvider(">= 1"), ".terraform.lock.hcl": `provider "registry.test/acme/local" {
		version = "1.0.0"
		hashes  = ["h1:` + base64.StdEncoding.EncodeToString(make([]byte, 32)) + `"]
	}`})
	w.create("app", "approvePlan: auto, retryInterval: 1h, "+spec)
	w.says("app", "InitFailed", "checksums")
}

func TestCapHoldsAndAnEditGoesFirst(t *testing.T) {
	w := alone(t)
	w.module("module", sized)
	const drifting, capacity = 10, 4
	for i := range drifting + 1 {
		w.create(fmt.Sprint("stack", i), "approvePlan: auto, sourceRef: {kind: ConfigMap, name: module}")
	}
	for i := range drifting + 1 {
		w.await(fmt.Sprint("stack", i), "Applied")
	}
	// A health check that is held keeps each slot taken.
	w.hold("health")
	for i := range capacity {
		w.createBlocker(fmt.Sprint("blocker", i))
	}
	eventually(t, "the slots are taken", func() bool { return w.count("health") == capacity })
	for i := range drifting {
		w.patch(fmt.Sprint("stack", i), "interval: 1s")
		queued := w.until(fmt.Sprint("stack", i), "is queued", func(o *v1alpha1.Terraform) bool {
			return condition(o, v1alpha1.ConditionReconciling).Reason == "Queued"
		})
		equal(t, "its last run", queued.Status.Run.Outcome, "Applied")
	}
	edited := fmt.Sprint("stack", drifting)
	w.patch(edited, "vars: [{name: size, value: 2}]")
	w.says(edited, "Queued")

	killDispatcher(t)
	startDispatcher(t)
	eventually(t, "all are in line again", func() bool { return strings.Contains(scrape(t), fmt.Sprintf("terrajob_runs_queued %d\n", drifting+1)) })
	equal(t, "the Jobs", len(w.jobs()), drifting+1+capacity)
	w.cli("cancel", "blocker0")
	started := w.await(edited, "Applied").Status.Run
	for _, record := range w.history("stack0") {
		if first := w.history(edited)[1]; record.Sequence == 3 && record.Time.Before(first.Time) {
			t.Errorf("a drift check started before %s", started.ID)
		}
	}
}

func (w *tenant) createBlocker(name string) {
	w.create(name, "approvePlan: auto, sourceRef: {kind: ConfigMap, name: module}, healthChecks: [{name: held, type: http, url: '$OUTSIDE/health', timeout: 5m}]")
}

func TestOneDownloadAndOnlyTheNeededJobs(t *testing.T) {
	w := parallel(t)
	w.fluxSource("GitRepository")
	const stacks, sharing = 8, 3
	tree := files{"README.md": "", "modules/shared/main.tf": ""}
	for i := range stacks {
		tree[fmt.Sprintf("stacks/%d/main.tf", i)] = map[bool]string{true: `module "m" { source = "../../modules/shared" }`, false: "locals {}"}[i < sharing]
		w.create(fmt.Sprint("stack", i), fmt.Sprintf("approvePlan: auto, sourceRef: {kind: GitRepository, name: infra}, path: stacks/%d", i))
	}
	for _, commit := range []struct {
		revision, file string
		jobs           int
	}{{"first", "README.md", stacks}, {"readme", "README.md", stacks}, {"module", "modules/shared/main.tf", stacks + sharing}} {
		tree[commit.file] += "\n"
		w.publish("GitRepository", commit.revision, archiveOf(tree), "")
		for i := range stacks {
			w.until(fmt.Sprint("stack", i), "is at "+commit.revision, func(o *v1alpha1.Terraform) bool { return o.Status.LastAppliedRevision == commit.revision })
		}
		equal(t, "Jobs and downloads after "+commit.revision, fmt.Sprint(len(w.jobs()), w.count(commit.revision+".tar.gz")), fmt.Sprint(commit.jobs, 1))
	}
}
