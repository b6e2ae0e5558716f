package grammar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/big"
	neturl "net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// An element is a value in a JSON document. Unlike the usual decoders' values, it keeps the order of
// keys, which is the order of generation, and the exact value of numbers.
type element struct {
	token    json.Token // the value, or the delimiter that opens it
	parent   *element
	name     string // its key or index
	children []*element
	byName   map[string]*element
}

func parseDocument(data []byte) *element {
	if len(data) > maxSchemaBytes {
		refuse("it has %d bytes, and the limit is %d", len(data), maxSchemaBytes)
	}
	var raw json.RawMessage
	if err := textfile.UnmarshalJSON(data, &raw); err != nil {
		refuse("%w", err)
	}
	if !utf8.Valid(raw) {
		refuse("it is not valid UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	root := new(element)
	root.read(decoder, 0)
	return root
}

func (e *element) read(decoder *json.Decoder, depth int) {
	next := func() json.Token {
		token, err := decoder.Token()
		if err != nil {
			refuse("%w", err)
		}
		return token
	}
	e.token = next()
	if !e.isObject() && !e.isArray() {
		return
	}
	if depth == maxSchemaDepth {
		refuse("its nesting passes the limit of %d levels", maxSchemaDepth)
	}
	e.byName = map[string]*element{}
	for decoder.More() {
		child := &element{parent: e, name: strconv.Itoa(len(e.children))}
		if e.isObject() {
			child.name = next().(string)
		}
		if e.byName[child.name] != nil {
			refuse("%s is given twice", child.path())
		}
		e.byName[child.name] = child
		e.children = append(e.children, child)
		child.read(decoder, depth+1)
	}
	next()
}

func (e *element) isObject() bool { return e.token == json.Delim('{') }

func (e *element) isArray() bool { return e.token == json.Delim('[') }

func (e *element) path() string {
	if e.parent == nil {
		return "#"
	}
	return e.parent.path() + "/" + e.name
}

func (e *element) must(ok bool, what string) {
	if !ok {
		refuse("%q must be %s", e.path(), what)
	}
}

func (e *element) string() string {
	s, ok := e.token.(string)
	e.must(ok, "a string")
	return s
}

func (e *element) array() []*element {
	e.must(e.isArray(), "an array")
	return e.children
}

func (e *element) number() *big.Rat {
	const maxDigits, maxExponent = 400, 400 // past any float64
	number, ok := e.token.(json.Number)
	e.must(ok, "a number")
	digits, exponent, _ := strings.Cut(strings.ToLower(number.String()), "e")
	power, err := strconv.Atoi(cmp.Or(exponent, "0"))
	ok = err == nil && len(digits) <= maxDigits && -maxExponent <= power && power <= maxExponent
	e.must(ok, "a number of at most 400 digits, with an exponent within ±400")
	x, _ := new(big.Rat).SetString(number.String())
	return x
}

// count reads a length. One that no text could reach is as good as none.
func (e *element) count() int32 {
	x := e.number()
	e.must(x.IsInt() && x.Sign() >= 0, "a whole number, 0 or more")
	if x.Cmp(big.NewRat(unbounded, 1)) >= 0 {
		return unbounded
	}
	return int32(x.Num().Int64())
}

// target returns what a $ref points to.
func (e *element) target() *element {
	pointer, local := strings.CutPrefix(e.string(), "#")
	pointer, err := neturl.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		unsupported("$ref %q is not supported: it must point into the schema, as #/$defs/name does", e.string())
	}
	at := e.parent
	for at.parent != nil && !at.hasID() {
		at = at.parent
	}
	for _, name := range strings.Split(pointer, "/")[1:] {
		at = at.byName[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
		if at == nil {
			refuse("$ref %q points to nothing", e.string())
		}
	}
	return at
}

// hasID reports whether e is a schema resource of its own, in which pointers start afresh.
func (e *element) hasID() bool {
	if id := e.byName["$id"]; id != nil {
		name, ok := id.token.(string)
		return ok && !strings.HasPrefix(name, "#")
	}
	return false
}

// Quote spells s in JSON with the fewest escapes.
func Quote(s string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSuffix(text.String(), "\n")
}
