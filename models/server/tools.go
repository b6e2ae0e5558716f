package server

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// toolUse is a chat's tools, and what it asks of them.
type toolUse struct {
	tools    []tokenizer.Tool
	choice   lm.ToolChoice
	chosen   string // the one that must be called
	parallel bool
	strict   string // the first field that asks for arguments to follow their schema
}

var toolChoices = map[string]lm.ToolChoice{
	"auto": lm.MayCallTools, "required": lm.MustCallTool, "none": lm.NoToolCalls,
}

func (u *toolUse) has(name string) bool {
	return slices.ContainsFunc(u.tools, func(tool tokenizer.Tool) bool { return tool.Name == name })
}

func (u *toolUse) readTool(name string, value json.RawMessage) error {
	var tool tokenizer.Tool
	var strict bool
	err := fields{
		"type": only(`"function"`),
		"function": fields{
			"name": &tool.Name, "description": &tool.Description, "parameters": &tool.Parameters, "strict": &strict,
		},
	}.read(name, value)
	switch {
	case err != nil:
		return err
	case tool.Name == "":
		return badField(name+".function.name", "is missing")
	case u.has(tool.Name):
		return badField(name+".function.name", "is that of an earlier tool")
	case strict && u.strict == "":
		u.strict = name + ".function.strict"
	}
	u.tools = append(u.tools, tool)
	return nil
}

func (u *toolUse) readChoice(name string, value json.RawMessage) error {
	if isString(value) {
		var choice string
		err := oneOf(&choice, "auto", "required", "none")(name, value)
		u.choice = toolChoices[choice]
		return err
	}
	u.choice = lm.MustCallTool
	err := fields{"type": only(`"function"`), "function": fields{"name": &u.chosen}}.read(name, value)
	if err == nil && u.chosen == "" {
		return badField(name+".function.name", "is missing")
	}
	return err
}

func (u *toolUse) answerOptions(template *tokenizer.ChatTemplate) (lm.AnswerOptions, error) {
	o := lm.AnswerOptions{Tools: u.tools, ToolChoice: u.choice, ToolName: u.chosen, OneToolCall: !u.parallel}
	switch {
	case u.choice == lm.MustCallTool && len(u.tools) == 0:
		return o, badField("tool_choice", "asks for a call, and there are no tools")
	case u.chosen != "" && !u.has(u.chosen):
		return o, badField("tool_choice", "names %.100q, which is not among the tools", u.chosen)
	case len(u.tools) > 0 && !strings.Contains(template.Source(), "tools"):
		e := unsupported("tools")
		e.message += " by this model's chat template"
		return o, e
	case u.strict != "" && u.choice == lm.MayCallTools:
		e := unsupported(u.strict)
		e.message += ` unless tool_choice is "required" or names a tool`
		return o, e
	}
	return o, nil
}
