package grammar

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"
)

type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	integerType
	fractionType // numbers that are not integers
	stringType
	arrayType
	objectType
	anyType = objectType<<1 - 1
)

var typeNames = map[string]typeSet{
	"null": nullType, "boolean": booleanType, "integer": integerType, "number": integerType | fractionType,
	"string": stringType, "array": arrayType, "object": objectType,
}

// annotations say nothing about which values are valid. Nor do keywords that start with "x-".
var annotations = strings.Fields(`$schema $id id $anchor $comment $defs definitions title description default
	examples example deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema discriminator
	externalDocs xml markdownDescription enumNames propertyOrdering`)

// A schema is the keywords of one JSON Schema. A nil schema in a field allows anything.
type schema struct {
	id     int
	source *element
	types  typeSet

	constant any // nil, a bool, a string or a *big.Rat; null, arrays and objects are told by other fields

	bounds     []bound
	multipleOf *big.Rat

	minLength, maxLength int32
	pattern              *string
	format               string

	prefixItems        []*schema
	items              *schema
	minItems, maxItems int32

	names                     []string
	properties                map[string]*schema
	required                  []string
	additional, propertyNames *schema

	allOf []*schema   // with $ref and const
	anyOf [][]*schema // one of each list must hold: anyOf, oneOf and enum
	oneOf []*schema
}

// A reader makes schemas of the elements that the root leads to, so an unused definition cannot be refused.
type reader struct {
	schemas map[*element]*schema
	count   int
}

func (r *reader) blank(source *element) *schema {
	r.count++
	return &schema{id: r.count, source: source, types: anyType, maxLength: unbounded, maxItems: unbounded}
}

func (r *reader) nothing(source *element) *schema {
	s := r.blank(source)
	s.types = 0
	return s
}

func (r *reader) read(e *element) *schema {
	if s := r.schemas[e]; s != nil {
		return s
	}
	if e.token == false {
		return r.nothing(e)
	}
	e.must(e.isObject() || e.token == true, "a schema: an object, true or false")
	s := r.blank(e)
	r.schemas[e] = s
	for _, keyword := range e.children {
		known := r.readGeneral(s, keyword) || s.readScalar(keyword) ||
			r.readArray(s, keyword) || r.readObject(s, keyword)
		if !known && !slices.Contains(annotations, keyword.name) && !strings.HasPrefix(keyword.name, "x-") {
			unsupported("keyword %q at %q is not supported", keyword.name, e.path())
		}
	}
	return s
}

func (r *reader) readAll(e *element) []*schema {
	var schemas []*schema
	for _, child := range e.array() {
		schemas = append(schemas, r.read(child))
	}
	return schemas
}

func (r *reader) readGeneral(s *schema, e *element) bool {
	switch e.name {
	case "type":
		names := []*element{e}
		if e.isArray() {
			names = e.children
		}
		var types typeSet
		for _, name := range names {
			name.must(typeNames[name.string()] != 0, "null, boolean, integer, number, string, array or object")
			types |= typeNames[name.string()]
		}
		s.types &= types
	case "const":
		s.allOf = append(s.allOf, r.constant(e))
	case "enum":
		var values []*schema
		for _, value := range e.array() {
			values = append(values, r.constant(value))
		}
		s.anyOf = append(s.anyOf, values)
	case "$ref":
		s.allOf = append(s.allOf, r.read(e.target()))
	case "allOf":
		s.allOf = append(s.allOf, r.readAll(e)...)
	case "anyOf":
		s.anyOf = append(s.anyOf, r.readAll(e))
	case "oneOf":
		s.oneOf = r.readAll(e)
		s.anyOf = append(s.anyOf, s.oneOf)
		// Pydantic needs the tag of a union even where a default keeps it out of required.
		if d := e.parent.byName["discriminator"]; d != nil && d.byName["propertyName"] != nil {
			tagged := r.blank(d)
			tagged.required = []string{d.byName["propertyName"].string()}
			s.allOf = append(s.allOf, tagged)
		}
	case "not": // only as Zod writes "never"
		s.types = 0
		return e.token == true || e.isObject() && len(e.children) == 0
	default:
		return false
	}
	return true
}

func (s *schema) readScalar(e *element) bool {
	switch e.name {
	case "minimum":
		s.bounds = append(s.bounds, bound{e.number(), 1, e.besideTrue("exclusiveMinimum")})
	case "maximum":
		s.bounds = append(s.bounds, bound{e.number(), -1, e.besideTrue("exclusiveMaximum")})
	case "exclusiveMinimum", "exclusiveMaximum":
		side := 1
		if e.name == "exclusiveMaximum" {
			side = -1
		}
		if _, isDraft4 := e.token.(bool); !isDraft4 {
			s.bounds = append(s.bounds, bound{e.number(), side, true})
		}
	case "multipleOf":
		s.multipleOf = e.number()
		e.must(s.multipleOf.Sign() > 0, "above 0")
	case "minLength":
		s.minLength = e.count()
	case "maxLength":
		s.maxLength = e.count()
	case "pattern":
		s.pattern = new(e.string())
	case "format":
		if _, ok := formats[e.string()]; ok {
			s.format = e.string()
			break
		}
		// Zod spells out each of its own formats in a pattern.
		if !slices.Contains(freeFormats, e.string()) && e.parent.byName["pattern"] == nil {
			unsupported("format %q at %q is not supported", e.string(), e.parent.path())
		}
	default:
		return false
	}
	return true
}

func (e *element) besideTrue(keyword string) bool {
	sibling := e.parent.byName[keyword]
	return sibling != nil && sibling.token == true
}

func (r *reader) readArray(s *schema, e *element) bool {
	switch e.name {
	case "prefixItems":
		s.prefixItems = r.readAll(e)
	case "items":
		if e.isArray() { // draft 7
			e.must(e.parent.byName["prefixItems"] == nil, "a schema, beside prefixItems")
			s.prefixItems = r.readAll(e)
		} else {
			s.items = r.read(e)
		}
	case "additionalItems":
		if items := e.parent.byName["items"]; items != nil && items.isArray() {
			s.items = r.read(e)
		}
	case "minItems":
		s.minItems = e.count()
	case "maxItems":
		s.maxItems = e.count()
	case "uniqueItems":
		return e.token == false
	default:
		return false
	}
	return true
}

func (r *reader) readObject(s *schema, e *element) bool {
	switch e.name {
	case "properties":
		e.must(e.isObject(), "an object")
		s.setProperties(e, r.read)
	case "required":
		for _, name := range e.array() {
			s.required = append(s.required, name.string())
		}
	case "additionalProperties":
		s.additional = r.read(e)
	case "propertyNames":
		s.propertyNames = r.read(e)
	default:
		return false
	}
	return true
}

func (s *schema) setProperties(e *element, read func(*element) *schema) {
	s.properties = map[string]*schema{}
	for _, child := range e.children {
		s.names = append(s.names, child.name)
		s.properties[child.name] = read(child)
	}
}

// constant returns the schema that only e satisfies.
func (r *reader) constant(e *element) *schema {
	s := r.blank(e)
	switch token := e.token.(type) {
	case nil:
		s.types = nullType
	case bool:
		s.types, s.constant = booleanType, token
	case string:
		s.types, s.constant = stringType, token
	case json.Number:
		s.types, s.constant = integerType|fractionType, e.number()
	case json.Delim:
		if e.isObject() {
			s.types = objectType
			s.setProperties(e, r.constant)
			s.required, s.additional = s.names, r.nothing(e)
			break
		}
		s.types = arrayType
		for _, item := range e.children {
			s.prefixItems = append(s.prefixItems, r.constant(item))
		}
		s.minItems, s.maxItems = int32(len(e.children)), int32(len(e.children))
	}
	return s
}
