package bert_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

func TestRedactHidesWhatTransformersFinds(t *testing.T) {
	c := readTasks("testdata")
	reference := c.Models["bert"]
	model := load(t, reference.withHead(t, "ForTokenClassification"))
	text, entities := c.Texts[0], reference.Entities[0]
	label, want := entities[0].Label, text
	for _, e := range slices.Backward(entities) {
		if e.Label == label {
			want = want[:e.Start] + "[" + label + "]" + want[e.End:]
		}
	}
	if got := must(model.Redact(t.Context(), strings.NewReader(text), label)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// oneEntity returns a model to which all the words of a window are one entity, X.
func oneEntity(t *testing.T) *bert.Model {
	folder := saved(t, withLabels(t, "testdata/base", "I-X"))
	edit(folder, "config.json", `{"architectures":["BertForTokenClassification"]}`)
	return load(t, folder)
}

func TestRedactTakesFilesAsTheyAreSaved(t *testing.T) {
	model := oneEntity(t)
	utf16 := func(order unicode.Endianness, text string) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	const text, want = " Zoë\r\nthe\r\rfox\n", " [X]\r\n\r\r[X]\n"
	for _, test := range [][2]string{
		{text, want},
		{"\ufeff" + text, want},
		{utf16(unicode.LittleEndian, text), want},
		{utf16(unicode.BigEndian, text), want},
		{"", ""},
		{strings.Repeat("the fox\n", 50), "[X]" + strings.Repeat("\n", 50)}, // windows that overlap leave no word out
	} {
		if got := must(model.Redact(t.Context(), strings.NewReader(test[0]))); got != test[1] {
			t.Errorf("%q gave %q, want %q", test[0], got, test[1])
		}
	}
	for text, want := range map[string]string{"fox\nZo\xeb": "line 2 is not UTF-8", "f\x00o\x00": "zero byte"} {
		if _, err := model.Redact(t.Context(), strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
	_, err := model.Entities(t.Context(), []string{utf16(unicode.LittleEndian, text)})
	if !errors.Is(err, tenon.ErrValue) || !strings.Contains(err.Error(), "is UTF-16") {
		t.Errorf("Entities of UTF-16 gave %v", err)
	}
}

func TestRedactRefusesWhatWouldHideNothing(t *testing.T) {
	if _, err := oneEntity(t).Redact(t.Context(), strings.NewReader("fox"), "I-X"); !errors.Is(err, tenon.ErrValue) {
		t.Errorf("a wrong label gave %v", err)
	}
	if _, err := load(t, "testdata/base").Redact(t.Context(), strings.NewReader("")); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a model that embeds gave %v", err)
	}
}
