package tokenizer

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A pattern that backtracks can take exponential time. It gets searchTime to
// find each match, and that with timePerByte to find all those in a text.
const (
	searchTime  = 2 * time.Second
	timePerByte = 20 * time.Microsecond
)

// A backtracker runs the expressions that package regexp cannot.
type backtracker struct {
	source string
	re     *regexp2.Regexp
}

// patternFailure is the value of a panic that ends in catchPatternFailure.
// It spares every stage an error result that only a backtracker could set.
type patternFailure struct{ err error }

func catchPatternFailure(err *error) {
	switch value := recover().(type) {
	case nil:
	case patternFailure:
		*err = value.err
	default:
		panic(value)
	}
}

func newBacktracker(source string) (*backtracker, bool) {
	t := syntaxTranslator{rest: source}
	if !t.translate() {
		return nil, false
	}
	re, err := regexp2.Compile(t.out, regexp2.Multiline)
	if err != nil {
		return nil, false
	}
	re.MatchTimeout = searchTime
	return &backtracker{source, re}, true
}

// findAll skips an empty match that touches the match before it, as Oniguruma does.
func (b *backtracker) findAll(text string) [][2]int {
	deadline := time.Now().Add(searchTime + time.Duration(len(text))*timePerByte)
	var found [][2]int
	match, err := b.re.FindStringMatch(text)
	for ; err == nil && match != nil && time.Now().Before(deadline); match, err = b.re.FindNextMatch(match) {
		start, size := match.ByteRange()
		if size > 0 || len(found) == 0 || found[len(found)-1][1] != start {
			found = append(found, [2]int{start, start + size})
		}
	}
	if err != nil || match != nil { // regexp2's error would quote the whole text
		const format = "tokenizer: the pattern %.300q passed its limit of time or memory on a text of %d bytes"
		panic(patternFailure{fmt.Errorf(format, b.source, len(text))})
	}
	return found
}

// A syntaxTranslator rewrites Oniguruma's syntax as regexp2's.
type syntaxTranslator struct {
	rest, out string
	atom      int   // where in out the thing starts that a quantifier would repeat
	groups    []int // where in out each open group starts
}

var (
	quantifierSyntax = regexp.MustCompile(`^(?:[?*+]|\{(?:\d+,?\d*|,\d+)\})`)
	groupSyntax      = regexp.MustCompile(`^\((?:\?(?:[=!>]|<[=!]|<\w+>|[im-]*:?))?`)
	escapeSyntax     = regexp.MustCompile(`(?s)^(?:\\[pPx]\{[^}]*\}|\\x[[:xdigit:]]{1,2}|\\u[[:xdigit:]]{4}|\\?.)`)
)

func (t *syntaxTranslator) take(syntax *regexp.Regexp) string {
	piece := syntax.FindString(t.rest)
	t.rest = t.rest[len(piece):]
	return piece
}

func (t *syntaxTranslator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *syntaxTranslator) translate() bool {
	for t.rest != "" {
		if quantifier := t.take(quantifierSyntax); quantifier != "" {
			t.repeat(quantifier)
			continue
		}
		t.atom = len(t.out)
		switch group := t.take(groupSyntax); {
		case strings.HasPrefix(group, "(?<"):
			t.groups, t.out = append(t.groups, t.atom), t.out+group
		case group != "": // Oniguruma's flag m is the s of others
			t.groups, t.out = append(t.groups, t.atom), t.out+strings.ReplaceAll(group, "m", "s")
		case len(t.groups) > 0 && t.skip(")"):
			last := len(t.groups) - 1
			t.atom, t.groups, t.out = t.groups[last], t.groups[:last], t.out+")"
		case t.skip("["):
			class, ok := t.class()
			if !ok {
				return false
			}
			t.out += class
		default:
			t.out += translateEscape(t.take(escapeSyntax))
		}
	}
	return true
}

func (t *syntaxTranslator) repeat(quantifier string) {
	repeated := t.out[t.atom:] + strings.Replace(quantifier, "{,", "{0,", 1)
	exact := quantifier[0] == '{' && !strings.Contains(quantifier, ",")
	switch {
	case len(quantifier) == 1 && t.skip("+"):
		repeated = "(?>" + repeated + ")"
	case !exact && t.skip("?"):
		repeated = "(?:" + repeated + "?)"
	default: // in a group, since another quantifier may follow
		repeated = "(?:" + repeated + ")"
	}
	t.out = t.out[:t.atom] + repeated
}

// class translates what follows a "[". Nested classes become alternatives, and intersections look ahead.
func (t *syntaxTranslator) class() (string, bool) {
	if strings.HasPrefix(t.rest, ":") && strings.Contains(t.rest, ":]") {
		return "", false // a POSIX class
	}
	negated := t.skip("^")
	var required, members string
	var nested []string
	union := func() string {
		if members != "" {
			nested = append(nested, "["+members+"]")
		}
		all := "(?:" + strings.Join(nested, "|") + ")"
		members, nested = "", nil
		return all
	}
	for first := true; first || !t.skip("]"); first = false {
		switch {
		case t.rest == "":
			return "", false
		case t.skip("&&"):
			required += "(?=" + union() + ")"
		case t.skip("["):
			inner, ok := t.class()
			if !ok {
				return "", false
			}
			nested = append(nested, inner)
		default:
			piece := t.take(escapeSyntax)
			if translated := translateEscape(piece); translated != piece {
				nested = append(nested, translated)
			} else if piece == "^" || piece == "]" {
				members += `\` + piece
			} else {
				members += piece
			}
		}
	}
	if negated {
		return "(?:(?!" + required + union() + `)(?s:.))`, true
	}
	return "(?>" + required + union() + ")", true
}

// translateEscape gives a class such as \p{L} or \S Python's members, and leaves anything else as it is.
func translateEscape(piece string) string {
	positive := piece
	if len(piece) > 1 && piece[0] == '\\' && strings.Contains("DHPSW", piece[1:2]) {
		positive = strings.ToLower(piece[:2]) + piece[2:]
	}
	members, ok := classMembers(positive)
	switch positive {
	case `\h`:
		members, ok = "0-9a-fA-F", true
	case `\w`:
		members, ok = wordRunes.members()+`-[\u200c\u200d]`, true
	}
	switch {
	case !ok:
		return piece
	case positive != piece:
		return "(?:(?![" + members + "])(?s:.))"
	}
	return "[" + members + "]"
}
