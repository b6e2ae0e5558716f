package jinja

import (
	"slices"
	"testing"
)

// The rest of the language is compared with transformers in package tokenizer.
func TestWhatTransformersLacks(t *testing.T) {
	for source, want := range map[string]string{
		"{% set l = [1, 2] %}{% set head = l[:1] %}{{ head.append(9) }} {{ l }} {{ head }}": "None [1, 2] [1, 9]",
		"{% set l = [1, 2] %}{{ l.insert(-1, 3) }} {{ l.pop(0) }} {{ l }}":                  "None 1 [3, 2]",
		"{% set d = {'a': 1} %}{{ d.update(b=2) }} {{ d.pop('a') }} {{ d }}":                "None 1 {'b': 2}",
		`{{ '{"b": [1, 2.5, null], "a": true}' | from_json }}`:                              "{'b': [1, 2.5, None], 'a': True}",
		"{% macro f(*rest, **named) %}{{ rest }} {{ named }}{% endmacro %}{{ f(1, a=2) }}":  "(1,) {'a': 2}",
	} {
		pieces, err := render(source, nil)
		var got string
		for _, piece := range pieces {
			got += piece.Text
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", source, got, err, want)
		}
	}
}

func TestPiecesKeepTheirOrigin(t *testing.T) {
	got, err := render("{{ (a + b + '!') | trim | upper | tojson }}", map[string]any{"a": " x\n", "b": Trusted("y")})
	if want := []Piece{{`"`, false}, {`X\n`, true}, {`Y!"`, false}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
