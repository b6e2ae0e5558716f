package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/tokenizer"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func chatsIn(t *testing.T, text string) ([]chat, error) {
	path := filepath.Join(t.TempDir(), "chats.jsonl")
	check(os.WriteFile(path, []byte(text), 0o600))
	return readChats(path)
}

const plain = `{"messages": [{"role": "user", "content": "Où ?"}, {"role": "assistant", "content": "Ici."}]}`

func TestChatsAsPeopleSaveThem(t *testing.T) {
	want := []tokenizer.Message{{Role: "user", Content: "Où ?"}, {Role: "assistant", Content: "Ici."}}
	for _, text := range []string{
		plain,
		"\ufeff\r\n" + plain + "\r\n\r\n",
		strings.ReplaceAll(plain, ", ", ",\n  "),
		`[{"role": "User", "content": [{"type": "text", "text": "O\u00f9 ?"}]}, {"role": "assistant", "content": "Ici."}]`,
		`{"id": 3, "conversations": [{"from": "human", "value": "Où ?"}, {"from": "gpt", "value": "Ici."}]}`,
	} {
		if chats, err := chatsIn(t, text); err != nil || len(chats) != 1 || !reflect.DeepEqual(chats[0].messages, want) {
			t.Errorf("%s: got %v, %v", text, chats, err)
		}
	}
}

func TestBadChatsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "no chats",
		plain + "\n\n" + plain[:30]:         "line 3",
		`{"text": "Hi"}`:                    `"messages"`,
		"[" + plain + "]":                   "one chat",
		`[{"role": "user"}]`:                "no content",
		`[{"content": [{"type":"image"}]}]`: "image",
	} {
		if _, err := chatsIn(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
