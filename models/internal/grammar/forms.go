package grammar

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
)

func (t term) types() typeSet {
	types := anyType
	for _, s := range t {
		types &= s.types
	}
	return types
}

// constant returns the one value that t allows, or nil. ok is false if its constants disagree.
func (t term) constant() (value any, ok bool) {
	for _, s := range t {
		if s.constant == nil {
			continue
		}
		if value != nil && spell(value) != spell(s.constant) {
			return nil, false
		}
		value = s.constant
	}
	return value, true
}

func spell(constant any) string {
	switch value := constant.(type) {
	case string:
		return Quote(value)
	case *big.Rat:
		return decimal(value)
	}
	return strconv.FormatBool(constant.(bool))
}

func literal(text string) *node { return &node{kind: literalNode, literal: text} }

// forms returns a node for each type that t allows.
func (c *compiler) forms(t term) []*node {
	for _, s := range t {
		c.work.spend(s.size())
	}
	constant, ok := t.constant()
	if !ok {
		return nil
	}
	if constant != nil {
		if !c.allows(t, constant) {
			return nil
		}
		return []*node{literal(spell(constant))}
	}
	var nodes []*node
	types := t.types()
	if types&nullType != 0 {
		nodes = append(nodes, literal("null"))
	}
	if types&booleanType != 0 {
		nodes = append(nodes, literal("true"), literal("false"))
	}
	if types&integerType != 0 {
		rules := t.numberRules()
		text := c.text(rules.key(), func() *text { return rules.text(c.work) })
		nodes = append(nodes, &node{kind: bareNode, text: text})
	}
	if types&stringType != 0 {
		nodes = append(nodes, &node{kind: stringNode, text: c.stringText(t)})
	}
	if types&arrayType != 0 {
		nodes = append(nodes, c.array(t))
	}
	if types&objectType != 0 {
		nodes = append(nodes, c.object(t))
	}
	return nodes
}

// size is about the work of merging s into a term.
func (s *schema) size() int {
	size := 1 + 4*(len(s.names)+len(s.required))
	for _, b := range s.bounds {
		size += objectCost + b.limit.Num().BitLen() + b.limit.Denom().BitLen()
	}
	if s.multipleOf != nil {
		size += objectCost + s.multipleOf.Num().BitLen() + s.multipleOf.Denom().BitLen()
	}
	if s.pattern != nil {
		size += len(*s.pattern)
	}
	if s.constant != nil {
		size += objectCost + len(spell(s.constant))
	}
	return size
}

func (c *compiler) allows(t term, constant any) bool {
	switch value := constant.(type) {
	case string:
		return c.stringText(t).matches(value)
	case *big.Rat:
		return t.numberRules().allows(value)
	}
	return true
}

func (c *compiler) text(key string, build func() *text) *text {
	if c.texts[key] == nil {
		c.texts[key] = build()
	}
	return c.texts[key]
}

func (t term) numberRules() numberRules {
	rules := numberRules{integer: t.types()&fractionType == 0}
	for _, s := range t {
		rules.bounds = append(rules.bounds, s.bounds...)
		if s.multipleOf != nil {
			rules.multiples = append(rules.multiples, s.multipleOf)
		}
	}
	return rules
}

func (c *compiler) stringText(t term) *text {
	minLength, maxLength := int32(0), int32(unbounded)
	var patterns, formatNames []string
	for _, s := range t {
		minLength, maxLength = max(minLength, s.minLength), min(maxLength, s.maxLength)
		if s.pattern != nil {
			patterns = append(patterns, *s.pattern)
		}
		if s.format != "" && !c.loose {
			formatNames = append(formatNames, s.format)
			maxLength = min(maxLength, formats[s.format].maxLength)
		}
	}
	return c.text(fmt.Sprintf("%q %q %d %d", patterns, formatNames, minLength, maxLength), func() *text {
		d := anyString
		for _, name := range formatNames {
			d = intersect(c.work, d, compilePattern(c.work, formats[name].pattern, matchWhole))
		}
		for _, pattern := range patterns {
			d = intersect(c.work, d, compileSchemaPattern(c.work, pattern))
		}
		return newText(c.work, d, minLength, maxLength)
	})
}

// part returns the choice for an item or a property, given what each schema of t asks of it.
func (c *compiler) part(t term, of func(*schema) *schema) *choice {
	schemas := make([]*schema, len(t))
	for i, s := range t {
		schemas[i] = of(s)
	}
	return c.choice(schemas...)
}

func (c *compiler) array(t term) *node {
	n := &node{kind: arrayNode, maxItems: unbounded}
	prefixLength := 0
	for _, s := range t {
		n.minItems, n.maxItems = max(n.minItems, s.minItems), min(n.maxItems, s.maxItems)
		prefixLength = max(prefixLength, len(s.prefixItems))
	}
	for i := range prefixLength {
		n.prefix = append(n.prefix, c.part(t, func(s *schema) *schema {
			if i < len(s.prefixItems) {
				return s.prefixItems[i]
			}
			return s.items
		}))
	}
	n.rest = c.part(t, func(s *schema) *schema { return s.items })
	return n
}

func (c *compiler) object(t term) *node {
	var names []string
	listed, required := map[string]bool{}, map[string]bool{}
	list := func(more []string) {
		for _, name := range more {
			if !listed[name] {
				listed[name] = true
				names = append(names, name)
			}
		}
	}
	for _, s := range t {
		list(s.names)
	}
	// Keys that nobody asked for are valid but unwanted, unless the schema provides for them or lists none.
	open := !slices.ContainsFunc(t, func(s *schema) bool { return s.properties != nil }) ||
		slices.ContainsFunc(t, func(s *schema) bool { return s.additional != nil })
	allowedNames, limited := c.propertyNames(t)
	if open {
		list(allowedNames)
	}
	for _, s := range t {
		list(s.required)
		for _, name := range s.required {
			required[name] = true
		}
	}
	n := &node{kind: objectNode}
	for _, name := range names {
		if c.loose && !required[name] {
			continue
		}
		c.work.spend(objectCost + len(name) + len(allowedNames))
		value := new(choice)
		if !limited || slices.Contains(allowedNames, name) {
			value = c.part(t, func(s *schema) *schema { return cmp.Or(s.properties[name], s.additional) })
		}
		n.properties = append(n.properties, property{Quote(name), value, required[name]})
	}
	closed := slices.ContainsFunc(t, func(s *schema) bool { return s.additional != nil && s.additional.types == 0 })
	if open && !closed && !limited && !c.loose {
		n.rest = c.part(t, func(s *schema) *schema { return s.additional })
		key := c.add(&node{kind: stringNode, text: newText(c.work, allBut(c.work, names), 0, unbounded)})
		n.otherKey = &choice{[]*node{key}}
	}
	return n
}

// propertyNames returns the keys that t is limited to, if it is.
func (c *compiler) propertyNames(t term) (names []string, limited bool) {
	var schemas []*schema
	for _, s := range t {
		if s.propertyNames != nil && !c.loose {
			schemas = append(schemas, s.propertyNames)
		}
	}
	for _, key := range c.terms(schemas) {
		constant, ok := key.constant()
		if !ok || key.types()&stringType == 0 {
			continue
		}
		text := c.stringText(key)
		switch name, isConstant := constant.(string); {
		case isConstant && text.matches(name):
			names = append(names, name)
		case isConstant:
		case text.dfa == anyString && text.min == 0 && text.max == unbounded:
			return nil, false
		default:
			unsupported(`keyword "propertyNames" at %q is supported only as an enum or as any string`,
				schemas[0].source.parent.path())
		}
	}
	return names, true
}
