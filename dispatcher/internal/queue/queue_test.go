package queue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrajob/terrajob/store"
)

func name(text string) store.Name { return store.Name{Namespace: text[:1], Name: text} }

// order lets the objects ask in turn, those in capitals urgently, and returns the order in which they get the slots.
func order(total, perNamespace int, askers string) (string, int) {
	var admitted []string
	q := New(total, perNamespace, func(n store.Name) { admitted = append(admitted, n.Name) })
	for asker := range strings.FieldsSeq(askers) {
		if now, _ := q.Ask(name(strings.ToLower(asker)), asker != strings.ToLower(asker)); now {
			admitted = append(admitted, strings.ToLower(asker))
		}
	}
	atOnce := len(admitted)
	for i := 0; i < len(admitted); i++ {
		q.Leave(name(admitted[i]))
	}
	return strings.Join(admitted, " "), atOnce
}

func TestNamespacesTakeTurns(t *testing.T) {
	if got, _ := order(1, 0, "a1 a2 a3 a4 b1 b2 c1"); got != "a1 b1 c1 a2 b2 a3 a4" {
		t.Error(got)
	}
}

func TestAnEditGoesBeforeTwoHundredDriftChecks(t *testing.T) {
	askers := ""
	for i := range 200 {
		askers += fmt.Sprint("a", i, " ")
	}
	got, atOnce := order(4, 0, askers+"AEDIT")
	if !strings.HasPrefix(got, "a0 a1 a2 a3 aedit a4") || atOnce != 4 || len(strings.Fields(got)) != 201 {
		t.Errorf("%d at once, in the order %.40s", atOnce, got)
	}
}

func TestFullNamespaceBlocksNoOther(t *testing.T) {
	if got, atOnce := order(3, 1, "A1 A2 b1"); got != "a1 b1 a2" || atOnce != 2 {
		t.Errorf("%d at once, in the order %s", atOnce, got)
	}
}
