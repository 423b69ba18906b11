package cluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// initVariable holds the cluster's folder in the process that is to become its init.
const initVariable = "TERRAJOB_CLUSTER_INIT"

// The files that init inherits. The listeners stay in the host's network, which is how the host gets in.
const (
	apiFile = iota + 3
	storeFile
	controlFile
	lifelineFile
	hostNetworkFile
)

// enter joins the cgroups before it unshares, so that they become the cluster's root ones.
const enter = `for group in "$@"; do echo $$ >"$group/cgroup.procs" || exit; done
exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child "$0"`

func (c *Cluster) spawn() (err error) {
	var files [5]*os.File
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	var errs [8]error
	files[0], c.API, errs[0] = listenerFile("tcp", "127.0.0.1:0")
	files[1], c.Store, errs[1] = listenerFile("tcp", "127.0.0.1:0")
	files[2], _, errs[2] = listenerFile("unix", c.socket())
	files[3], c.lifeline, errs[3] = os.Pipe()
	files[4], errs[4] = os.Open("/proc/self/ns/net")
	c.Cgroups, errs[5] = makeCgroups(fmt.Sprintf("terrajob-%.6x", sha256.Sum256([]byte(c.Folder))))
	self, err := os.Executable()
	log, logErr := os.Create(c.path("log/init.log"))
	if err := errors.Join(append(errs[:], err, logErr, os.Chmod(c.socket(), 0o600), c.writeConfig(),
		c.save())...); err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command("sh", append([]string{"-c", enter, self}, c.Cgroups...)...)
	command.Env = []string{
		initVariable + "=" + c.Folder,
		"PATH=" + c.Bin + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	}
	command.Dir, command.Stdout, command.Stderr, command.ExtraFiles = c.Folder, log, log, files[:]
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go command.Wait() //nolint:errcheck // It only reaps.
	c.PID = command.Process.Pid
	lifelines = append(lifelines, c.lifeline)
	return errors.Join(c.save(), c.vacate())
}

// lifelines keeps the garbage collector from closing one.
var lifelines []*os.File

func listenerFile(network, address string) (*os.File, string, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, "", err
	}
	defer listener.Close()
	if socket, isUnix := listener.(*net.UnixListener); isUnix {
		socket.SetUnlinkOnClose(false)
	}
	withFile, _ := listener.(interface{ File() (*os.File, error) })
	file, err := withFile.File()
	return file, listener.Addr().String(), err
}

// inNetwork runs do on a thread in another network namespace. Sockets that it opens stay there.
func inNetwork(namespace *os.File, do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // It stays locked, so the thread ends with the goroutine.
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- err
			return
		}
		done <- do()
	}()
	return <-done
}

// Inside runs do in the cluster's network, to open a listener for pods or a connection to one.
func (c *Cluster) Inside(do func() error) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", c.PID))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return inNetwork(namespace, do)
}

// The main goroutine keeps the main thread, so that inNetwork never moves that one, which /proc/self shows.
func init() { runtime.LockOSThread() }
