package grammar

import (
	"encoding/binary"
	"slices"
)

// A term is schemas that must all hold, apart from their allOf and anyOf, which are expanded into it.
type term []*schema

// A compiler turns schemas into nodes. It puts each conjunction into disjunctive normal form and merges
// the keywords of each term. Recursion ends because a set of schemas is compiled once.
type compiler struct {
	work *budget
	// A loose compiler only finds out whether any value is valid, so it must not rule out one that is.
	loose bool

	expanded map[*schema][]term // nil while it is being expanded
	choices  map[string]*choice
	order    []*choice
	texts    map[string]*text
	nodes    []*node
	oneOfs   []*schema
}

func newCompiler(work *budget, loose bool) *compiler {
	return &compiler{
		work: work, loose: loose,
		expanded: map[*schema][]term{}, choices: map[string]*choice{}, texts: map[string]*text{},
	}
}

func compileSchema(data []byte) (root *choice, openKeys bool) {
	r := &reader{schemas: map[*element]*schema{}}
	c := newCompiler(new(budget), false)
	root = c.choice(r.read(parseDocument(data)))
	c.prune()
	if len(root.nodes) == 0 {
		refuse("no value satisfies it")
	}
	c.checkOneOfs(r)
	return root, slices.ContainsFunc(c.nodes, func(n *node) bool { return n.otherKey != nil })
}

// checkOneOfs makes sure that no value satisfies two branches of a oneOf, which is then the same as anyOf.
func (c *compiler) checkOneOfs(r *reader) {
	type overlap struct {
		a, b *schema
		both *choice
	}
	var overlaps []overlap
	loose := newCompiler(c.work, true)
	for _, s := range c.oneOfs {
		context := *s
		context.id, context.anyOf = r.blank(nil).id, nil
		for i, a := range s.oneOf {
			for _, b := range s.oneOf[:i] {
				overlaps = append(overlaps, overlap{b, a, loose.choice(&context, a, b)})
			}
		}
	}
	loose.prune()
	for _, o := range overlaps {
		if len(o.both.nodes) > 0 {
			unsupported(`keyword "oneOf" is not supported where a value may satisfy both %q and %q: use anyOf`,
				o.a.source.path(), o.b.source.path())
		}
	}
}

func (c *compiler) expand(s *schema) []term {
	if terms, ok := c.expanded[s]; ok {
		if terms == nil {
			refuse("%q refers to itself with no array or object between", s.source.path())
		}
		return terms
	}
	c.expanded[s] = nil
	if s.oneOf != nil {
		c.oneOfs = append(c.oneOfs, s)
	}
	terms := []term{{s}}
	for _, part := range s.allOf {
		terms = c.product(terms, c.expand(part))
	}
	for _, branches := range s.anyOf {
		var union []term
		for _, branch := range branches {
			union = append(union, c.expand(branch)...)
			checkAlternatives(len(union))
		}
		terms = c.product(terms, union)
	}
	c.expanded[s] = terms
	return terms
}

func checkAlternatives(n int) {
	if n > maxAlternatives {
		refuse("too complex: a value passes the limit of %d alternatives", maxAlternatives)
	}
}

// product never returns nil.
func (c *compiler) product(left, right []term) []term {
	terms := []term{}
	for _, a := range left {
		for _, b := range right {
			c.work.spend(objectCost + 8*(len(a)+len(b)) + len(a)*len(b))
			both := slices.Clone(a)
			for _, s := range b {
				if !slices.Contains(a, s) {
					both = append(both, s)
				}
			}
			if both.types() != 0 {
				terms = append(terms, both)
			}
		}
		checkAlternatives(len(terms))
	}
	return terms
}

func (c *compiler) terms(schemas []*schema) []term {
	terms := []term{{}}
	for _, s := range schemas {
		terms = c.product(terms, c.expand(s))
	}
	return terms
}

// choice returns the forms of a value that satisfies all the schemas.
func (c *compiler) choice(schemas ...*schema) *choice {
	c.work.spend(objectCost + 8*len(schemas))
	var unique []*schema
	var ids []int
	for _, s := range schemas {
		if s == nil {
			continue
		}
		if i, found := slices.BinarySearch(ids, s.id); !found {
			ids = slices.Insert(ids, i, s.id)
			unique = append(unique, s)
		}
	}
	var key []byte
	for _, id := range ids {
		key = binary.AppendUvarint(key, uint64(id))
	}
	if known := c.choices[string(key)]; known != nil {
		return known
	}
	result := new(choice)
	c.choices[string(key)] = result
	c.order = append(c.order, result)
	for _, t := range c.terms(unique) {
		for _, n := range c.forms(t) {
			result.nodes = append(result.nodes, c.add(n))
		}
	}
	return result
}

func (c *compiler) add(n *node) *node {
	const nodeCost = 4 * objectCost
	c.work.spend(nodeCost + len(n.literal))
	c.nodes = append(c.nodes, n)
	n.id = int32(len(c.nodes))
	return n
}

// prune removes what no finite value satisfies.
func (c *compiler) prune() {
	possible := map[*choice]bool{}
	isPossible := func(n *node) bool {
		c.work.spend(2 * (1 + len(n.prefix) + len(n.properties)))
		return n.isPossible(possible)
	}
	// Parts are made after their wholes, so going backwards settles all but recursion in one pass.
	for changed := true; changed; {
		changed = false
		for _, choice := range slices.Backward(c.order) {
			c.work.spend(2)
			if !possible[choice] && slices.ContainsFunc(choice.nodes, isPossible) {
				possible[choice], changed = true, true
			}
		}
	}
	for _, choice := range c.order {
		choice.nodes = slices.DeleteFunc(choice.nodes, func(n *node) bool { return !isPossible(n) })
	}
	for _, n := range c.nodes {
		n.keepPossible(possible)
	}
}

// possibleItems returns the greatest length of an array.
func (n *node) possibleItems(possible map[*choice]bool) int32 {
	for i := range int32(len(n.prefix)) + 1 {
		if !possible[n.item(i)] {
			return min(i, n.maxItems)
		}
	}
	return n.maxItems
}

func (n *node) isPossible(possible map[*choice]bool) bool {
	switch n.kind {
	case stringNode, bareNode:
		return n.text.live(0, 0)
	case arrayNode:
		return n.minItems <= n.possibleItems(possible)
	case objectNode:
		return !slices.ContainsFunc(n.properties, func(p property) bool { return p.required && !possible[p.value] })
	}
	return true
}

func (n *node) keepPossible(possible map[*choice]bool) {
	switch n.kind {
	case arrayNode:
		n.maxItems = n.possibleItems(possible)
	case objectNode:
		n.properties = slices.DeleteFunc(n.properties, func(p property) bool { return !possible[p.value] })
		for i, p := range n.properties {
			if p.required {
				n.mustPass = int32(i + 1)
			}
		}
		if !possible[n.rest] {
			n.otherKey = nil
		}
	}
}
