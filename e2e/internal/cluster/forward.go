package cluster

import (
	"io"
	"net"
)

// Serve handles each connection in a goroutine of its own, and closes it afterwards.
func Serve(listener net.Listener, handle func(net.Conn)) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// ForwardTo returns a handler that joins a connection to address until either side ends.
func ForwardTo(address string) func(net.Conn) {
	return func(from net.Conn) {
		to, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer to.Close()
		go func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}()
		_, _ = io.Copy(from, to)
	}
}
