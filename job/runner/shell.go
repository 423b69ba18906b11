package runner

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/terrajob/terrajob/job"
)

const (
	shellSocket = "terrajob/shell.sock"
	// shellPatience is how long a Job holds the run slot for a shell that nobody opens.
	shellPatience = 2 * time.Minute
)

// A shellTerms tells the process that a person execs where and how to start the shell.
type shellTerms struct {
	Folder      string   `json:"folder"`
	Environment []string `json:"environment"`
}

// hostShell waits while one shell is open. The shell runs through the pod's exec, so what it shows is in no log.
func (r *run) hostShell(ctx context.Context) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: r.workspace.absolute(shellSocket)})
	if err != nil {
		return err
	}
	r.log.Notef("Waiting for the shell.")
	_ = listener.SetDeadline(time.Now().Add(shellPatience))
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	conn, err := listener.AcceptUnix()
	_ = listener.Close()
	if err != nil {
		return fail(job.ReasonTimedOut, "nobody opened the shell within %s", shellPatience)
	}
	defer conn.Close()
	if err := asJSON(shellTerms{r.engine.cli.WorkingDir(), os.Environ()})(conn); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		_ = conn.CloseWrite() // This asks the shell to end.
		_ = conn.SetDeadline(time.Now().Add(r.engine.stopDelay))
	})()
	_, _ = io.Copy(io.Discard, conn)
	if !stopEngines(r.engine.cli.ExecPath(), r.engine.cli.WorkingDir(), r.engine.stopDelay) {
		return fail(job.ReasonEngineKilled, "an engine was still running when the shell ended, and did not stop")
	}
	return ctx.Err()
}

// stopEngines interrupts the engines that a shell left running in folder, and reports whether they ended in time.
func stopEngines(program, folder string, patience time.Duration) bool {
	program, _ = filepath.EvalSymlinks(program)
	interrupted := map[int]bool{}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(checkpointPoll) {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		running := false
		for _, process := range processes {
			var pid int
			_, _ = fmt.Sscanf(process, "/proc/%d", &pid)
			executable, _ := os.Readlink(process + "/exe")
			if directory, _ := os.Readlink(process + "/cwd"); executable != program || directory != folder {
				continue
			}
			if engine, err := os.FindProcess(pid); err == nil && !interrupted[pid] {
				_ = engine.Signal(os.Interrupt)
			}
			running, interrupted[pid] = true, true
		}
		if !running {
			return true
		}
	}
	return false
}

// Shell opens the shell of the pod's run on standard input and output, and returns its exit code.
func Shell(pod Pod) (int, error) {
	conn, err := dialShell(filepath.Join(pod.Work, shellSocket))
	if err != nil {
		return 1, err
	}
	defer conn.Close()
	var terms shellTerms
	if err := fromJSON(&terms)(conn); err != nil {
		return 1, err
	}
	program, err := exec.LookPath("bash")
	if err != nil {
		program = "/bin/sh"
	}
	shell := exec.Command(program)
	shell.Dir, shell.Env = terms.Folder, append(terms.Environment, "TERM=xterm")
	shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stderr
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is for what runs in the shell.
	if err := shell.Start(); err != nil {
		return 1, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		_ = shell.Process.Signal(syscall.SIGHUP)
	}()
	_ = shell.Wait()
	return shell.ProcessState.ExitCode(), nil
}

// dialShell waits while the Job fetches its inputs and runs init. If the Job ends first, so does this process.
func dialShell(socket string) (net.Conn, error) {
	for deadline := time.Now().Add(15 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		conn, err := net.Dial("unix", socket)
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}
