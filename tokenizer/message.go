package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon/tokenizer/internal/jinja"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string // such as "system", "user", "assistant" or "tool"
	Content string

	// These are for the assistant's turns.
	Reasoning string
	ToolCalls []ToolCall

	// ToolCallID says which call a tool's message answers.
	ToolCallID string
	// Name is that of the tool, or of the speaker. Few templates show it.
	Name string
}

// A Tool is a function that the model may ask to have called.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage // the JSON Schema of an object, or nil if it takes none
}

// A ToolCall is the assistant's request for a [Tool].
type ToolCall struct {
	ID        string
	Name      string
	Arguments string // a JSON object
}

// standardRoles count as the template's own text, since some templates spell a token as '<|' + role + '|>'.
var standardRoles = []string{
	"system", "developer", "user", "assistant", "tool", "function", "ipython", "observation", "model",
}

// turns gives messages the form that transformers documents. A field that is empty is left undefined.
func (c *ChatTemplate) turns(messages []Message) ([]jinja.Fields, error) {
	turns := make([]jinja.Fields, len(messages))
	for i, message := range messages {
		var role any = message.Role
		if slices.Contains(standardRoles, message.Role) {
			role = jinja.Trusted(message.Role)
		}
		turn := jinja.Fields{{Name: "role", Value: role}, {Name: "content", Value: message.Content}}
		turn = withText(turn, "reasoning_content", message.Reasoning)
		turn = withText(turn, "thinking", message.Reasoning)
		turn = withText(turn, "tool_call_id", c.callID(message.ToolCallID))
		turn = withText(turn, "name", message.Name)
		if len(message.ToolCalls) > 0 {
			calls, err := c.calls(message.ToolCalls)
			if err != nil {
				return nil, fmt.Errorf("message %d: %w", i, err)
			}
			turn = append(turn, jinja.Field{Name: "tool_calls", Value: calls})
		}
		turns[i] = turn
	}
	return turns, nil
}

func (c *ChatTemplate) calls(calls []ToolCall) ([]jinja.Fields, error) {
	list := make([]jinja.Fields, len(calls))
	for i, call := range calls {
		arguments := cmp.Or(call.Arguments, "{}")
		if !isObject(arguments) {
			return nil, fmt.Errorf("the arguments of the call to %q are not a JSON object", call.Name)
		}
		function := jinja.Fields{{Name: "name", Value: call.Name}, {Name: "arguments", Value: jinja.JSON(arguments)}}
		list[i] = append(withText(nil, "id", c.callID(call.ID)), asFunction(function)...)
	}
	return list, nil
}

// mistralID is the only form of a call's id that Mistral's templates take.
var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// callID lets a conversation that began with another model go on with Mistral's.
func (c *ChatTemplate) callID(id string) string {
	if id == "" || mistralID.MatchString(id) || !strings.Contains(c.source, "[TOOL_CALLS]") {
		return id
	}
	hash := fnv.New64a()
	hash.Write([]byte(id))
	return fmt.Sprintf("%09x", hash.Sum64()%(1<<36))
}

func toolList(tools []Tool) ([]jinja.Fields, error) {
	list := make([]jinja.Fields, len(tools))
	for i, tool := range tools {
		function := withText(jinja.Fields{{Name: "name", Value: tool.Name}}, "description", tool.Description)
		if len(tool.Parameters) > 0 && string(tool.Parameters) != "null" {
			if !isObject(string(tool.Parameters)) {
				return nil, fmt.Errorf("the parameters of tool %q are not a JSON object", tool.Name)
			}
			function = append(function, jinja.Field{Name: "parameters", Value: jinja.JSON(tool.Parameters)})
		}
		list[i] = asFunction(function)
	}
	return list, nil
}

// toolsAsText writes the list as the model card of Phi-4-mini does.
var toolsAsText = sync.OnceValues(func() (*jinja.Template, error) {
	return jinja.Parse("{{ tools | map(attribute='function') | list | tojson }}")
})

// withToolsInSystem is for Phi-4-mini, whose template looks for the tools only in the system message, as text.
func withToolsInSystem(turns []jinja.Fields, firstRole string, tools []jinja.Fields) ([]jinja.Fields, error) {
	template, err := toolsAsText()
	if err != nil {
		return nil, err
	}
	pieces, err := template.Render(map[string]any{"tools": tools})
	if firstRole != "system" {
		system := jinja.Fields{{Name: "role", Value: jinja.Trusted("system")}, {Name: "content", Value: ""}}
		turns = slices.Insert(turns, 0, system)
	}
	turns[0] = withText(turns[0], "tools", joinPieces(pieces))
	return turns, err
}

func asFunction(function jinja.Fields) jinja.Fields {
	return jinja.Fields{{Name: "type", Value: "function"}, {Name: "function", Value: function}}
}

func withText(fields jinja.Fields, name, text string) jinja.Fields {
	if text == "" {
		return fields
	}
	return append(fields, jinja.Field{Name: name, Value: text})
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}
