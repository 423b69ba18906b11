package runner

import (
	"os"
	"testing"

	"github.com/terrajob/terrajob/job"
)

func TestDebugLogIsOffForEveryCommand(t *testing.T) {
	for _, name := range []string{"HOME", "CHECKPOINT_DISABLE", "GIT_TERMINAL_PROMPT", "TF_LOG", "TF_LOG_PROVIDER"} {
		t.Setenv(name, "from the pod")
	}
	r, _ := runAgainst(t, nil)
	err := r.setEnvironment(job.Env{Variables: []job.Pair{{Name: "TF_LOG", Value: "DEBUG"}}})
	if left := os.Getenv("TF_LOG") + os.Getenv("TF_LOG_PROVIDER"); err != nil || left != "" {
		t.Errorf("%q is left: %v", left, err)
	}
}

func TestMappedLockFileIsTheModulesOwn(t *testing.T) {
	r, ctx := runAgainst(t, nil)
	pinned := lockBlock("a/b/c", "1.0.0", `"h1:pinned"`)
	r.pod.Home = t.TempDir()
	r.workspace.generated = map[string]bool{}
	r.workspace.settings.Files = []job.File{
		{Location: job.LocationWorkspace, Path: "./" + lockFile, Content: []byte(pinned)},
	}
	if err := r.mapFiles(); err != nil {
		t.Fatal(err)
	}
	if lock, err := r.restoreLock(ctx); err != nil || string(lock) != pinned {
		t.Errorf("init starts from %q: %v", lock, err)
	}
}
