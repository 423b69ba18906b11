package runner

import (
	"os"
	"regexp"
	"strings"

	"github.com/terrajob/terrajob/job"
)

// A lockError says that the module's own backend is locked.
type lockError struct {
	failure
	id, who string
}

func (e *lockError) Unwrap() error { return &e.failure }

var (
	lockHolder = regexp.MustCompile(`(?s)Error acquiring the state lock.*Lock Info:\s+ID:\s+(\S+).*?Who: +(\S*)`)
	// terraform-exec hides the exit status of a cancelled command, so a death must be read from the text.
	engineDied = regexp.MustCompile(`\Asignal: |\Aexit status (2|11|137)\b|!!! (TERRAFORM|OPENTOFU) CRASH`)
	// commandLineAdvice is of no use to someone who has no command line.
	commandLineAdvice = regexp.MustCompile(`Use\s+a\s+-var\s+or\s+-var-file[^.]*\.`)
	providerDied      = regexp.MustCompile(`Error: (Plugin did not respond|The \S+ plugin crashed)`)
)

// explain turns an error of terraform-exec, which holds all of standard error, into a failure.
func explain(reason job.Reason, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if lock := lockHolder.FindStringSubmatch(text); lock != nil {
		message := "its backend is locked by " + lock[2] + ", with the lock id " + lock[1]
		return &lockError{failure{job.ReasonStateLocked, message}, lock[1], lock[2]}
	}
	if engineDied.MatchString(text) || providerDied.MatchString(text) {
		if killedForMemory() {
			return fail(job.ReasonOutOfMemory, "the engine or a provider was killed for memory")
		}
		status, _, _ := strings.Cut(text, "\n")
		return fail(job.ReasonEngineKilled, "the engine or a provider was killed (%s)", status)
	}
	if start := strings.Index(text, "Error: "); start >= 0 {
		text = text[start+len("Error: "):]
	}
	return &failure{
		reason,
		commandLineAdvice.ReplaceAllString(strings.Replace(text, "\n\n", ".\n", 1),
			"Give it in spec.vars or spec.varsFrom, and check the spelling there."),
	}
}

var oomKills = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

func killedForMemory() bool {
	for _, file := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		if events, err := os.ReadFile(file); err == nil && oomKills.Match(events) {
			return true
		}
	}
	return false
}
