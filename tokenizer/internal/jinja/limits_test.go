package jinja

import (
	"strings"
	"testing"
)

// render has an eighth of the usual limits, so that they are soon reached.
func render(source string, variables map[string]any) ([]Piece, error) {
	template, err := Parse(source)
	if err != nil {
		return nil, err
	}
	return template.render(&machine{stepLimit: baseSteps / 8, memoryLimit: baseMemory / 8}, variables)
}

// repeated applies an update to ns.x many times, and then runs last.
func repeated(start, update, count, last string) string {
	return "{% set ns = namespace(x=" + start + ") %}{% for i in range(" + count + ") %}{% set ns.x = " + update +
		" %}{% endfor %}" + last
}

func TestLimits(t *testing.T) {
	const (
		long   = "{% set s = 'a' * 1000000 %}{% set l = range(60000) %}"
		cyclic = "{% set l = [] %}{% set _ = l.append(l) %}"
	)
	for want, sources := range map[string][]string{
		"MiB of memory": {
			"{{ 'x' * 99999999999 }}", "{{ 9223372036854775807 * 'ab' }}", "{{ [1] * 99999999999 }}",
			"{{ 'a' | center(99999999999) }}", "{{ 'a\nb' | indent(99999999999) }}", "{{ 'a'.ljust(99999999999) }}",
			"{{ '%99999999999d' % 1 }}", "{{ '%.99999999999f' % 1 }}", "{{ '{:99999999999d}'.format(1) }}",
			"{{ [1] | tojson(indent=99999999999) }}", "{{ [1] | batch(99999999999, 0) }}", "{{ range(1000000) }}",
			long + "{{ l | join(s) }}", long + "{{ s.replace('a', s) }}", long + "{{ s.replace('', s) }}",
			long + "{% for i in l %}{{ s }}{% endfor %}", long + "{{ ([l] * 60000) | sum(start=[]) }}",
			long + "{{ ([s] * 60000) | map('list') }}",
			repeated("'a'", "ns.x + ns.x", "99", ""), repeated("'a'", "ns.x ~ ns.x", "99", ""),
			repeated("[1]", "ns.x + ns.x", "99", ""), repeated("'a'", "'%s%s' % (ns.x, ns.x)", "99", ""),
			"{% set l = [1] %}{% for i in range(99) %}{{ l.extend(l) }}{% endfor %}",
			"{% for i in range(99999) %}{% macro f() %}{% endmacro %}{% endfor %}",
		},
		"steps": {
			long + "{% for a in l %}{% for b in l if false %}{% endfor %}{% endfor %}",
			long + "{% for a in l %}{{ 'b' in s }}{% endfor %}", long + "{% for a in l %}{{ -1 in l }}{% endfor %}",
			long + "{% for a in l %}{{ s | length }}{% endfor %}", long + "{{ s.strip('b' * 99999 + 'a') }}",
			long + "{% for a in l %}{{ l | select('none') }}{% endfor %}",
			"{{ range(-9 * 10 ** 18, 9 * 10 ** 18) }}",
			repeated("1", "[ns.x, ns.x]", "99", "{{ ns.x == ns.x }}"),
			repeated("1", "[ns.x, ns.x]", "99", "{{ ns.x }}"),
		},
		"nest more than": {
			"{% macro f(a=f()) %}{% endmacro %}{{ f() }}", "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
			cyclic + "{{ l }}", cyclic + "{{ l | tojson }}", cyclic + "{{ l == l }}", cyclic + "{{ [l, l] | sort }}",
			"{% set ns = namespace() %}{% set ns.x = ns %}{{ ns }}", "{{ ('[' * 99999) | from_json }}",
			repeated("1", "[ns.x]", "9999", "{{ ns.x }}"),
			"{{ " + strings.Repeat("(", 999) + " }}", "{{ " + strings.Repeat("-", 999) + "1 }}",
			"{{ " + strings.Repeat("not ", 999) + "1 }}", "{{ 1" + strings.Repeat("+1", 9999) + " }}",
			strings.Repeat("{% if 1 %}", 999), "{% set " + strings.Repeat("(", 999) + " %}",
		},
		"64 bits": {"{{ 9 ** 99999999999 }}", repeated("2", "ns.x * ns.x", "99", "")},
	} {
		for _, source := range sources {
			if _, err := render(source, nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.150s: got %v, want %q", source, err, want)
			}
		}
	}
}

func TestCyclicVariableIsRefused(t *testing.T) {
	variables := map[string]any{}
	variables["self"] = variables
	if _, err := render("a", variables); err == nil || !strings.Contains(err.Error(), "nest more than") {
		t.Errorf("got %v", err)
	}
}

func TestLongConversationFits(t *testing.T) {
	content := strings.Repeat("a", 1000)
	pieces, err := render(repeated("''", "ns.x + content", "2000", "{{ ns.x }}"), map[string]any{"content": content})
	if err != nil || len(pieces) != 1 || pieces[0] != (Piece{strings.Repeat(content, 2000), true}) {
		t.Errorf("got %d pieces, %v", len(pieces), err)
	}
}

func FuzzRender(f *testing.F) {
	f.Add("{% for a, b in {'x': [1.5]}.items() if a %}{{ b[::-1] | tojson(indent=1) ~ a.split('x') }}{% endfor %}")
	f.Add("{% macro f(a=1) -%} {{ '%3s' % a }}{{ '{}'.format(kwargs) }}{% endmacro %}{{ f(**{'b': v[1:]}) }}{# c #}")
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := render(source, map[string]any{"v": "añb"}); err != nil && !is[failure](err) {
			t.Error(err)
		}
	})
}
