package runner

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/terrajob/terrajob/job"
)

func TestSecretSplitAcrossWritesIsMasked(t *testing.T) {
	const secret = "split-secret-value"
	for _, padding := range []int{0, maxLine - 5, maxLine + 10} {
		var out strings.Builder
		masker := &job.Masker{}
		masker.AddSecret(secret)
		stream := newRunLog(&out, masker).stream()
		_, _ = stream.Write(bytes.Repeat([]byte("x"), padding))
		for _, char := range []byte(secret + strings.Repeat("y", 100)) {
			_, _ = stream.Write([]byte{char})
		}
		if stream.flush(); strings.Trim(out.String(), "xy\n") != "(masked)" {
			t.Errorf("after %d bytes, got %q", padding, strings.Trim(out.String(), "xy\n"))
		}
	}
}

func TestLogIsCutInTheMiddle(t *testing.T) {
	var text cutText
	for _, part := range []string{"start", strings.Repeat("x", 2*job.MaxLogSize), "end"} {
		text.add(part)
	}
	got := string(text.bytes())
	if len(got) > job.MaxLogSize+100 || !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "end") ||
		!strings.Contains(got, "limit of 16 MiB") {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestUploadTellsItsOwnWriteFromARivals(t *testing.T) {
	var stored atomic.Pointer[[]byte]
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		switch body, _ := io.ReadAll(request.Body); {
		case request.Method == http.MethodGet:
			_, _ = reply.Write(*stored.Load())
		case stored.CompareAndSwap(nil, &body): // The write is done, and its reply is lost.
			reply.WriteHeader(http.StatusBadGateway)
		default:
			reply.WriteHeader(http.StatusPreconditionFailed)
		}
	}))
	defer server.Close()
	identity, _ := age.GenerateX25519Identity()
	address := server.URL + "/?X-Amz-Signature=abc"
	order := job.Order{
		Recipients: []string{identity.Recipient().String()},
		Outputs:    map[job.OutputName]job.Output{job.OutputClaim: {URL: address, ReadURL: address}},
	}
	var log strings.Builder
	b, _ := newBucket("", order, newRunLog(&log, &job.Masker{}))
	if err := b.put(t.Context(), job.OutputClaim, asJSON("mine")); err != nil {
		t.Errorf("its own write: %v", err)
	}
	if err := b.put(t.Context(), job.OutputClaim, asJSON("other")); !errors.Is(err, errTaken) {
		t.Errorf("a rival's write: %v", err)
	}
	server.Close()
	err := b.putWithin(t.Context(), job.OutputClaim, time.Nanosecond, asJSON(""))
	if err == nil || strings.Contains(err.Error()+log.String(), "Signature") {
		t.Errorf("with the store down: %v, and the log %q", err, &log)
	}
}

func TestExplainSeesDeaths(t *testing.T) {
	for text, want := range map[string]job.Reason{
		"exit status 1\n\nError: Bad\n\nsignal: killed": job.ReasonApplyFailed,
		"signal: killed\n": job.ReasonEngineKilled,
		"exit status 11\n": job.ReasonEngineKilled,
		"exit status 1\n\nError: Plugin did not respond\n\n": job.ReasonEngineKilled,
	} {
		if err := explain(job.ReasonApplyFailed, errors.New(text)); isKill(err) != (want == job.ReasonEngineKilled) {
			t.Errorf("%q is %s, want %s", text, reasonOf(err), want)
		}
	}
}

func TestBackendIsFoundAsTheEngineFindsIt(t *testing.T) {
	s3, local := "terraform {\n backend \"s3\" {}\n}", `{"terraform": {"backend": {"local": {}}}}`
	for _, c := range []struct {
		engine, want string
		files        map[string]string
	}{
		{"terraform", "managed", map[string]string{"main.tf": "# " + strings.ReplaceAll(s3, "\n", " ")}},
		{"terraform", "s3", map[string]string{"main.tf": "\uFEFF" + strings.ReplaceAll(s3, "\n", "\r\n")}},
		{"terraform", "cloud", map[string]string{"main.tf.json": `{"terraform": [{"cloud": {}}]}`}},
		{"terraform", "managed", map[string]string{"main.tf": s3, "a_override.tf.json": local}},
		{"terraform", "s3", map[string]string{"main.tf": s3, "main.tofu": ""}},
		{"opentofu", "managed", map[string]string{"main.tf": s3, "main.tofu": ""}},
	} {
		root, _ := os.OpenRoot(t.TempDir())
		w := &workspace{root: root, settings: job.Settings{Engine: c.engine}, generated: map[string]bool{}}
		var err error
		for name, content := range c.files {
			err = errors.Join(err, writePrivate(root, w.inModule(name), []byte(content)))
		}
		w.module, _ = readModule(w)
		if got, failed := w.configureBackend(); got != c.want || errors.Join(err, failed) != nil {
			t.Errorf("%s takes %v for %q: %v", c.engine, c.files, got, errors.Join(err, failed))
		}
	}
}
