package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/terrajob/terrajob/job"
)

// A format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = format(value)
	return nil
}

func (f *format) bind(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "print json or yaml")
	_ = command.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// write prints value in the chosen format, or calls forPeople when none was chosen.
func write[T any](a *app, f format, value T, forPeople func()) error {
	if f == "" {
		forPeople()
		return nil
	}
	encoded, err := json.MarshalIndent(value, "", "    ")
	if encoded = append(encoded, '\n'); err == nil && f == "yaml" {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = a.out.Write(encoded)
	}
	return err
}

// inert keeps text from modules and users from controlling the terminal.
func inert(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || !(unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return r
		}
		return unicode.ReplacementChar
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// print writes a line of the command's result, and say one about its progress.
func (a *app) print(format string, args ...any) {
	fmt.Fprintln(a.out, inert(fmt.Sprintf(format, args...)))
}
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.err, inert(fmt.Sprintf(format, args...)))
}

// table prints rows as kubectl does.
func (a *app) table(rows [][]string) {
	columns := tabwriter.NewWriter(a.out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = job.OneLine(row[i], 4096)
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush()
}

func ago(t time.Time) string { return duration.HumanDuration(time.Since(t)) }

func isTerminal[S any](stream S) bool {
	file, isFile := any(stream).(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

var (
	planSign   = regexp.MustCompile(`^(\s*)(-/\+|\+/-|[-+~]) `)
	signColour = map[string]string{"+": "32", "-": "31", "~": "33", "-/+": "35", "+/-": "35"}
)

// printEngineText copies a log or plan, after its first skip bytes, and returns its length. On a terminal it colours
// the signs of a plan.
func (a *app) printEngineText(text io.Reader, skip int64) (int64, error) {
	read, _ := io.CopyN(io.Discard, text, skip)
	colour := isTerminal(a.out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	for lines := bufio.NewReader(text); ; {
		line, err := lines.ReadString('\n')
		read, line = read+int64(len(line)), inert(line)
		if sign := planSign.FindStringSubmatch(line); colour && sign != nil {
			line = sign[1] + "\x1b[" + signColour[sign[2]] + "m" + sign[2] + "\x1b[0m " + line[len(sign[0]):]
		}
		if _, failed := io.WriteString(a.out, line); failed != nil || errors.Is(err, io.EOF) {
			return read, failed
		}
		if err != nil {
			return read, err
		}
	}
}
