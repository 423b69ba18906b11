package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// confirm asks a person. Anything but yes declines.
func (a *app) confirm(ctx context.Context, question, instead string) error {
	fmt.Fprint(a.err, inert(question), " [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.in).ReadString('\n')
		answered <- line
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if answer == "" {
			fmt.Fprintln(a.err)
			return exitf(exitRefused, "there is no answer on standard input; %s", instead)
		}
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return exitf(exitRefused, "declined; nothing was done")
		}
		return nil
	}
}

// open returns a text file, or standard input for "-", as UTF-8 without a byte order mark.
func (a *app) open(name string) (io.ReadCloser, error) {
	file := io.NopCloser(a.in)
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), file}, nil
}

func (a *app) readFile(name string) ([]byte, error) {
	file, err := a.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
