package lm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/grammar"
)

// A forcedCall has the grammars of a call that must be made. The name and the arguments have one each,
// since a schema's references would break if it were nested in another.
type forcedCall struct {
	naming    *grammar.Grammar
	arguments map[string]*grammar.Grammar // by the tool's name
}

func (m *Model) forceCall(o AnswerOptions, marks markers) (*forcedCall, error) {
	f := &forcedCall{arguments: map[string]*grammar.Grammar{}}
	var names []string
	for _, tool := range o.Tools {
		if o.ToolName != "" && tool.Name != o.ToolName {
			continue
		}
		g, err := m.grammar(objectSchema(tool.Parameters), "")
		if err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name, err)
		}
		f.arguments[tool.Name], names = g, append(names, regexp.QuoteMeta(tool.Name))
	}
	before, after := regexp.QuoteMeta(marks.calls.BeforeName), regexp.QuoteMeta(marks.calls.AfterName)
	var err error
	f.naming, err = m.grammar(nil, before+"(?:"+strings.Join(names, "|")+")"+after)
	return f, err
}

// objectSchema adds what a tool's parameters often leave unsaid. It keeps the order of their properties.
func objectSchema(parameters []byte) []byte {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(parameters, &keywords) != nil || len(keywords) == 0 {
		return []byte(`{"type":"object","properties":{},"additionalProperties":false}`)
	}
	if keywords["type"] != nil {
		return slices.Clone(parameters)
	}
	return bytes.Replace(parameters, []byte("{"), []byte(`{"type":"object",`), 1)
}
