package markup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/models/internal/grammar"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A parser's methods report whether they found what they are named for. If not, they leave it anywhere.
type parser struct {
	rest  string
	depth int
	tools []tokenizer.Tool
	calls []tokenizer.ToolCall
}

// Parse returns the calls at the start of body, without ids, and the text that follows them.
// What is malformed, or names none of the tools, is text.
func (c *Calls) Parse(body string, tools []tokenizer.Tool) (calls []tokenizer.ToolCall, rest string) {
	for rest = body; ; {
		p := parser{rest: rest, tools: tools}
		if !c.First {
			p.skip(c.Spelled)
		}
		// Every family has been seen to fall back on JSON.
		if other := p; !p.jsonCalls() {
			p = other
			if c.parse == nil || !c.parse(&p) {
				return calls, c.Text(rest)
			}
		}
		calls = append(calls, p.calls...)
		if c.Spelled == c.Open {
			p.skip(c.Close)
		}
		p.skip(";")
		rest = p.rest
	}
}

// skip passes white space, and then text if it comes next.
func (p *parser) skip(text string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), text)
	return found
}

// until returns what comes before the first of some bytes.
func (p *parser) until(delimiters string) string {
	end := 0
	for end < len(p.rest) && strings.IndexByte(delimiters, p.rest[end]) < 0 {
		end++
	}
	text := p.rest[:end]
	p.rest = p.rest[end:]
	return strings.TrimSpace(text)
}

func (p *parser) tool(name string) *tokenizer.Tool {
	if i := slices.IndexFunc(p.tools, func(t tokenizer.Tool) bool { return t.Name == name }); i >= 0 {
		return &p.tools[i]
	}
	return nil
}

func (p *parser) add(name string, arguments []byte) bool {
	isObject := bytes.HasPrefix(arguments, []byte("{")) && json.Valid(arguments) && utf8.Valid(arguments)
	if p.tool(name) == nil || !isObject {
		return false
	}
	p.calls = append(p.calls, tokenizer.ToolCall{Name: name, Arguments: string(arguments)})
	return true
}

func (p *parser) json(into any) bool {
	decoder := json.NewDecoder(strings.NewReader(p.rest))
	if decoder.Decode(into) != nil {
		return false
	}
	p.rest = p.rest[decoder.InputOffset():]
	return true
}

// each calls item for what lies between commas, as far as end.
func (p *parser) each(end string, item func() bool) bool {
	for !p.skip(end) {
		if !item() {
			return false
		}
		if !p.skip(",") {
			return p.skip(end)
		}
	}
	return true
}

// jsonCalls reads {"name": "f", "arguments": {"a": 1}}, or a list of such.
func (p *parser) jsonCalls() bool {
	if p.skip("[") {
		return p.each("]", p.jsonCall) && len(p.calls) > 0
	}
	return p.jsonCall()
}

func (p *parser) jsonCall() bool {
	var call struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	if !p.json(&call) {
		return false
	}
	arguments := call.Arguments
	if arguments == nil {
		arguments = call.Parameters
	}
	var quoted string
	if arguments == nil || json.Unmarshal(arguments, &quoted) == nil {
		arguments = []byte(cmp.Or(quoted, "{}"))
	}
	return p.add(call.Name, arguments)
}

// mistralCall reads f[CALL_ID]id[ARGS]{"a": 1}, where the id may be absent.
func (p *parser) mistralCall() bool {
	name := p.until(idMark + argumentsMark)
	p.until(argumentsMark)
	var arguments json.RawMessage
	return p.skip(argumentsMark) && p.json(&arguments) && p.add(name, arguments)
}

// gemmaCall reads call:f{a:1,b:<|"|>text<|"|>}.
func (p *parser) gemmaCall() bool {
	if !p.skip("call:") {
		return false
	}
	name := p.until("{")
	arguments, ok := p.literal()
	return ok && p.add(name, []byte(arguments))
}

// pythonCalls reads [f(a=1), g(b='text')].
func (p *parser) pythonCalls() bool {
	if p.skip("[") {
		return p.each("]", p.pythonCall) && len(p.calls) > 0
	}
	return p.pythonCall()
}

func (p *parser) pythonCall() bool {
	name := p.until("(")
	if !p.skip("(") {
		return false
	}
	arguments, ok := p.object("=", ")")
	return ok && p.add(name, []byte(arguments))
}

// parameterEnd takes in what follows, since a value may have the closing tag in it.
var parameterEnd = regexp.MustCompile(`\n?</parameter>\s*(<parameter=|</function>)`)

// xmlCall reads <function=f><parameter=a>1</parameter></function>, with a line break on each side of a value.
func (p *parser) xmlCall() bool {
	if !p.skip("<function=") {
		return false
	}
	tool := p.tool(p.until(">"))
	if tool == nil || !p.skip(">") {
		return false
	}
	var schema struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(tool.Parameters, &schema) // without one, values are taken for what they look like
	var members []string
	for p.skip("<parameter=") {
		name := p.until(">")
		end := parameterEnd.FindStringSubmatchIndex(p.rest)
		if end == nil || end[0] == 0 {
			return false
		}
		text := strings.TrimPrefix(p.rest[len(">"):end[0]], "\n")
		members = append(members, grammar.Quote(name)+":"+typed(text, typesOf(schema.Properties[name])))
		p.rest = p.rest[end[2]:]
	}
	return p.skip("</function>") && p.add(tool.Name, []byte("{"+strings.Join(members, ",")+"}"))
}

// typed returns the JSON for a value that has no quotes to say whether it is a string.
func typed(text string, types []string) string {
	p := parser{rest: text}
	value, ok := p.literal()
	if !ok || strings.TrimSpace(p.rest) != "" {
		return grammar.Quote(text)
	}
	kind := typeOf(value)
	allowed := slices.Contains(types, kind) || kind == "number" && slices.Contains(types, "integer")
	if kind == "string" || slices.Contains(types, "string") && !allowed {
		return grammar.Quote(text)
	}
	return value
}

func typeOf(value string) string {
	switch value[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// typesOf returns the types that a schema names, at its top or in its choices.
func typesOf(raw json.RawMessage) (types []string) {
	type plain struct {
		Type any
		Enum []json.RawMessage
	}
	var schema struct {
		plain
		AnyOf, OneOf []plain
	}
	_ = json.Unmarshal(raw, &schema) // what cannot be read names no type
	for _, choice := range slices.Concat([]plain{schema.plain}, schema.AnyOf, schema.OneOf) {
		names, isList := choice.Type.([]any)
		if !isList {
			names = []any{choice.Type}
		}
		for _, name := range names {
			if name, ok := name.(string); ok {
				types = append(types, name)
			}
		}
		for _, value := range choice.Enum {
			types = append(types, typeOf(string(value)))
		}
	}
	return types
}
