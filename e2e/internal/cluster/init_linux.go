package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/terrajob/terrajob/e2e/internal/tools"
)

// BecomeInitIfAsked turns the process into a cluster's init, and then never returns. Every program that calls Up must
// call it first, since Up runs that program again.
func BecomeInitIfAsked() {
	folder := os.Getenv(initVariable)
	if folder == "" || os.Getpid() != 1 {
		return
	}
	fmt.Fprintln(os.Stderr, runInit(folder))
	os.Exit(1)
}

// A supervisor is process 1 of the cluster. When it ends, the kernel ends everything else.
type supervisor struct {
	*Cluster
	mu      sync.Mutex
	running map[string]int
}

func runInit(folder string) error {
	for fd := apiFile; fd <= hostNetworkFile; fd++ {
		syscall.CloseOnExec(fd)
	}
	s := &supervisor{running: map[string]int{}}
	if err := tools.Await(5*time.Second, func() (err error) { s.Cluster, err = load(folder); return err }); err != nil {
		return err
	}
	if err := seal(); err != nil {
		return err
	}
	ended := make(chan error)
	serve := func(fd uintptr, handle func(net.Conn)) {
		listener, err := net.FileListener(os.NewFile(fd, "listener"))
		if err == nil {
			err = Serve(listener, handle)
		}
		ended <- err
	}
	go serve(apiFile, ForwardTo(apiAddress))
	go serve(storeFile, ForwardTo(storeAddress))
	go serve(controlFile, s.obey)
	go s.reap()
	if s.Proxy != "" {
		go func() { ended <- offerProxy(s.Proxy) }()
	}
	if s.Ephemeral {
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(lifelineFile, "lifeline"))
			ended <- errors.New("the process that started the cluster has ended")
		}()
	}
	return <-ended
}

// seal gives the cluster its own /proc, /sys, /run, cgroups and network. The kubelet insists on some machine-wide
// sysctls, and gets stand-in files for them.
func seal() error {
	v2 := isCgroupV2()
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err // Any further mount would reach the host.
	}
	errs := []error{unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""), unix.Sethostname([]byte(NodeName))}
	for _, mount := range [][2]string{{"proc", "/proc"}, {"tmpfs", "/run"}, {"tmpfs", "/var/log"}, {"sysfs", "/sys"}} {
		errs = append(errs, unix.Mount(mount[0], mount[1], mount[0], 0, ""))
	}
	errs = append(errs, mountCgroups(v2))
	for setting, value := range map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		if _, err := os.Stat("/proc/sys/" + setting); err == nil {
			standIn := "/run/" + path.Base(setting)
			errs = append(errs, os.WriteFile(standIn, []byte(value), 0o644),
				unix.Mount(standIn, "/proc/sys/"+setting, "", unix.MS_BIND, ""))
		}
	}
	for _, command := range []string{
		"link set lo up", "link add cni0 type bridge", "link set cni0 address 02:00:00:00:00:01",
		"addr add " + NodeIP + "/22 dev cni0", "link set cni0 up", "route add 10.96.0.0/24 dev cni0",
	} {
		_, err := tools.Run("ip", strings.Fields(command)...)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func offerProxy(address string) error {
	listener, err := net.Listen("tcp", NodeIP+":"+ProxyPort)
	if err != nil {
		return err
	}
	host := os.NewFile(hostNetworkFile, "host network")
	return Serve(listener, func(from net.Conn) {
		_ = inNetwork(host, func() error { ForwardTo(address)(from); return nil })
	})
}

func (s *supervisor) obey(conn net.Conn) {
	line, _ := bufio.NewReader(conn).ReadString('\n')
	verb, components, _ := strings.Cut(line, " ")
	var err error
	for component := range strings.FieldsSeq(components) {
		switch verb {
		case "start":
			err = errors.Join(err, s.start(component))
		case "stop":
			err = errors.Join(err, s.stop(component))
		case "exit":
			os.Exit(0)
		}
	}
	if err != nil {
		fmt.Fprint(conn, err)
	} else {
		fmt.Fprint(conn, "ok")
	}
}

func (s *supervisor) start(component string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[component] != 0 {
		return nil
	}
	log, err := os.OpenFile(s.path("log/"+component+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	line := s.commandOf(component)
	command := exec.Command(line[0], line[1:]...)
	command.Env, command.Stdout, command.Stderr = s.componentEnv(), log, log
	if err := command.Start(); err != nil {
		return err
	}
	s.running[component] = command.Process.Pid
	return command.Process.Release()
}

func (s *supervisor) stop(component string) error {
	return tools.Await(20*time.Second, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if pid := s.running[component]; pid != 0 {
			return errors.Join(errors.New("it is still running"), syscall.Kill(pid, syscall.SIGKILL))
		}
		return nil
	})
}

// reap collects every process that ends, as init must.
func (s *supervisor) reap() {
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	for range children {
		s.mu.Lock()
		for {
			pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
			if pid <= 0 {
				break
			}
			maps.DeleteFunc(s.running, func(_ string, running int) bool { return running == pid })
		}
		s.mu.Unlock()
	}
}
