package upcloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
)

var errShape = errors.New("a required part of the answer is missing")

// number reads an integer that UpCloud sends as a number in one answer and as a string in another.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	text := string(bytes.Trim(data, `"`))
	if text == "null" || text == "" {
		return nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	*n = number(value)
	return err
}

// lenient is a field whose wrong form does not fail the whole answer. The value then has the parts that could be read.
type lenient[T any] struct {
	value      T
	unreadable bool
}

func (l *lenient[T]) UnmarshalJSON(data []byte) error {
	l.unreadable = json.Unmarshal(data, &l.value) != nil
	return nil
}

// unwrap decodes the value under a path of keys. A missing key is an error, so that a strange answer is never read as
// an empty list.
func unwrap[T any](data []byte, path ...string) (T, error) {
	var value T
	for _, key := range path {
		var object map[string]json.RawMessage
		if err := json.Unmarshal(data, &object); err != nil {
			return value, err
		}
		data = object[key]
		if data == nil || string(data) == "null" {
			return value, errShape
		}
	}
	err := json.Unmarshal(data, &value)
	return value, err
}

type decoder[T any] = func(answer []byte) (T, error)

// at returns a decoder of the value under a path of keys.
func at[T any](path ...string) decoder[T] {
	return func(data []byte) (T, error) { return unwrap[T](data, path...) }
}
