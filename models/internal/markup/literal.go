package markup

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/grammar"
)

// maxDepth bounds the nesting of a value.
const maxDepth = 100

var keywords = map[string]string{
	"true": "true", "True": "true", "false": "false", "False": "false", "null": "null", "None": "null",
}

// literal turns a value in JSON, Python or Gemma's form into JSON.
func (p *parser) literal() (string, bool) {
	if p.depth == maxDepth {
		return "", false
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.skip("{"):
		return p.object(":", "}")
	case p.skip("["):
		return p.array("]")
	case p.skip("("):
		return p.array(")")
	case p.atString():
		text, ok := p.string()
		return grammar.Quote(text), ok
	}
	word := p.until(",)]}")
	if keyword, ok := keywords[word]; ok {
		return keyword, true
	}
	return word, json.Valid([]byte(word))
}

func (p *parser) array(end string) (string, bool) {
	var items []string
	ok := p.each(end, func() bool {
		item, ok := p.literal()
		items = append(items, item)
		return ok
	})
	return "[" + strings.Join(items, ",") + "]", ok
}

// object reads members whose names may lack quotes.
func (p *parser) object(separator, end string) (string, bool) {
	var members []string
	ok := p.each(end, func() bool {
		var name string
		ok := true
		if p.atString() {
			name, ok = p.string()
		} else {
			name = p.until(separator + "," + end)
		}
		if !ok || !p.skip(separator) {
			return false
		}
		value, ok := p.literal()
		members = append(members, grammar.Quote(name)+":"+value)
		return ok
	})
	return "{" + strings.Join(members, ",") + "}", ok
}

func (p *parser) atString() bool {
	return p.rest != "" && strings.IndexByte(`"'`+quoteMark, p.rest[0]) >= 0
}

func (p *parser) string() (text string, ok bool) {
	if p.skip(quoteMark) {
		text, p.rest, ok = strings.Cut(p.rest, quoteMark)
		return text, ok
	}
	if p.rest[0] == '"' && p.json(&text) {
		return text, true
	}
	return p.pythonString()
}

// pythonString lets a quote stand unescaped within the text, as LFM2's own template writes it.
func (p *parser) pythonString() (string, bool) {
	var text strings.Builder
	delimiter := p.rest[0]
	for p.rest = p.rest[1:]; p.rest != ""; {
		char, after := p.rest[0], p.rest[1:]
		if char == delimiter && endsValue(after) {
			p.rest = after
			return text.String(), true
		}
		if char == '\\' {
			if strings.HasPrefix(after, `"`) || strings.HasPrefix(after, "'") {
				char, after = after[0], after[1:]
			} else if r, _, tail, err := strconv.UnquoteChar(p.rest, delimiter); err == nil {
				text.WriteRune(r)
				p.rest = tail
				continue
			}
		}
		text.WriteByte(char)
		p.rest = after
	}
	return "", false
}

func endsValue(after string) bool {
	after = strings.TrimLeft(after, " \n")
	return after == "" || strings.IndexByte(",:)]}", after[0]) >= 0
}
