// Package api is what a Manager's API and the admin client say to each other.
package api

// Command is one of the admin client's.
type Command struct {
	Command string `json:"command"`
	// Login is a DBLOGIN command, for a command that needs one.
	Login string `json:"login,omitempty"`
	// Interactive lets it ask before it loses something, or for a password. It is then sent again, with that in Answers.
	Interactive bool              `json:"interactive,omitempty"`
	Answers     map[string]string `json:"answers,omitempty"`
}

// Outcome is what --json prints for a command.
type Outcome struct {
	Command string `json:"command"`
	OK      bool   `json:"ok"`
	Error   string `json:"error,omitempty"`
	// Result has a shape for each command that finds something out.
	Result any `json:"result,omitempty"`
	// Output is the lines that would have been printed, for people.
	Output   []string `json:"output,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Question is set if it cannot go on without an answer.
	Question *Question `json:"question,omitempty"`
}

// Question is an interactive command's.
type Question struct {
	Text   string `json:"text"`
	Secret bool   `json:"secret,omitempty"`
}

// Job is a Command on its way from the Manager to the process that runs it.
type Job struct {
	Command
	// Caller says who sent it.
	Caller   string `json:"caller"`
	ReadOnly bool   `json:"read_only"`
}

// Failure is the body of each answer that is no success.
type Failure struct {
	Error string `json:"error"`
}

// Session says what the caller's token is.
type Session struct {
	Token  string `json:"token"`
	Access string `json:"access"`
}
