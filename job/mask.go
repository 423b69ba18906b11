package job

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

const (
	maskText = "(masked)"
	// minSecret keeps plans readable: shorter values from Secrets, such as prod or false, are shown.
	minSecret = 6
	// maxWrapped bounds the secrets that are also found when the engine wraps a message at one of their spaces.
	maxWrapped = 256
)

// embeddedSecrets finds the credentials inside files such as .netrc, .git-credentials and CLI configuration.
var embeddedSecrets = []*regexp.Regexp{
	regexp.MustCompile(`(?i)(?:token|secret|password|passwd|key)\w*"?\s*[=: ]\s*"?([^\s",]+)`),
	regexp.MustCompile(`://[^/\s:@]*:([^/\s@]+)@`),
	regexp.MustCompile(`://([^/\s:@]{16,})[:@]`),
}

// quotedText finds the strings in JSON, HCL and the like. One that a colon or an equals sign follows is a name.
var quotedText = regexp.MustCompile(`("(?:[^"\\\n]|\\.)*")(\s*[:=])?`)

// A Masker hides secrets in text. The zero value is ready, and it is safe for concurrent use.
type Masker struct {
	mu    sync.Mutex
	forms map[string]bool
	// replacers has one for what starts a line, and one for the rest: a match of each may share a newline.
	replacers []*strings.Replacer
	longest   int
}

// AddSecret masks a value that came from a Secret, unless it is short.
func (m *Masker) AddSecret(value string) { m.add(value, minSecret) }

// AddSensitive masks a value that was declared sensitive, however short.
func (m *Masker) AddSensitive(value string) { m.add(value, 1) }

func (m *Masker) add(value string, minimum int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.forms == nil {
		m.forms = map[string]bool{}
	}
	m.replacers = nil
	m.addValue(value, minimum)
	for _, match := range quotedText.FindAllStringSubmatch(value, -1) {
		var text string
		if match[2] == "" && json.Unmarshal([]byte(match[1]), &text) == nil {
			m.addValue(text, minSecret)
		}
	}
}

func (m *Masker) addValue(value string, minimum int) {
	m.addForms(value, minimum)
	m.addForms(strings.TrimSpace(value), minimum)
	for line := range strings.Lines(value) {
		m.addForms(strings.TrimSpace(line), max(minimum, minSecret))
	}
	for _, pattern := range embeddedSecrets {
		for _, match := range pattern.FindAllStringSubmatch(value, -1) {
			m.addForms(match[1], minSecret)
		}
	}
}

// addForms adds the ways in which HCL, JSON, Go and URLs spell a value.
func (m *Masker) addForms(value string, minimum int) {
	if len(strings.TrimSpace(value)) < minimum {
		return
	}
	var plainJSON bytes.Buffer
	encoder := json.NewEncoder(&plainJSON)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	htmlJSON, _ := json.Marshal(value)
	goQuoted := strconv.Quote(value)
	hclQuoted := strings.NewReplacer("${", "$${", "%{", "%%{").Replace(goQuoted)
	for _, quoted := range []string{strings.TrimSpace(plainJSON.String()), string(htmlJSON), goQuoted, hclQuoted} {
		m.forms[quoted[1:len(quoted)-1]] = true
	}
	m.forms[value], m.forms[url.QueryEscape(value)] = true, true
	if len(value) >= minSecret {
		m.forms[base64.RawStdEncoding.EncodeToString([]byte(value))] = true
	}
	if len(value) <= maxWrapped {
		m.addWrapped(value)
	}
}

func (m *Masker) addWrapped(value string) {
	for i, char := range value {
		if char == ' ' && i >= minSecret {
			m.forms[value[:i]+"\n"] = true
		}
		if char == ' ' && len(value)-i > minSecret {
			m.forms["\n"+value[i+1:]] = true
		}
	}
}

// Mask returns text without the secrets.
func (m *Masker) Mask(text string) string {
	text = "\n" + text
	for _, replacer := range m.compiled() {
		text = replacer.Replace(text)
	}
	return text[1:]
}

// Longest is the length of the longest text that is masked.
func (m *Masker) Longest() int {
	m.compiled()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.longest
}

func (m *Masker) compiled() []*strings.Replacer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replacers != nil {
		return m.replacers
	}
	var pairs [2][]string
	for _, form := range slices.SortedFunc(maps.Keys(m.forms), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	}) {
		start, end := len(form)-len(strings.TrimLeft(form, "\n")), len(strings.TrimRight(form, "\n"))
		pairs[min(start, 1)] = append(pairs[min(start, 1)], form, form[:start]+maskText+form[end:])
		m.longest = max(m.longest, len(form))
	}
	m.replacers = []*strings.Replacer{strings.NewReplacer(pairs[0]...), strings.NewReplacer(pairs[1]...)}
	return m.replacers
}

// OneLine makes text fit a message: one line of printable characters, cut to at most limit bytes.
func OneLine(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}), " ")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
	}
	return text
}
