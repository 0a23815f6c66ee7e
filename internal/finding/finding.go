// Package finding is what a check says about a group's databases.
package finding

import (
	"errors"
	"fmt"
)

// Finding is something that is wrong, and how to put it right. Its zero value is none.
type Finding struct {
	// Warning is set if the group can run all the same.
	Warning bool   `json:"warning"`
	Message string `json:"message"`
	// SQL is empty if no statement mends it.
	SQL string `json:"sql,omitempty"`
}

// New returns a finding that keeps a group from running.
func New(sql, format string, args ...any) Finding {
	return Finding{Message: fmt.Sprintf(format, args...), SQL: sql}
}

// Warn returns one that does not.
func Warn(sql, format string, args ...any) Finding {
	return Finding{Warning: true, Message: fmt.Sprintf(format, args...), SQL: sql}
}

func (f Finding) Error() string { return f.Message }

// In returns the findings that err is made of.
func In(err error) (all []Finding) {
	if joined, is := err.(interface{ Unwrap() []error }); is {
		for _, part := range joined.Unwrap() {
			all = append(all, In(part)...)
		}
		return all
	}
	if err == nil {
		return nil
	}
	f, _ := errors.AsType[Finding](err)
	return []Finding{{Message: err.Error(), SQL: f.SQL}}
}
