package rule

import (
	"regexp"
	"strings"
	"time"
)

// Kafka is what a Replicat's file says about a Kafka target. Its zero value is the default.
type Kafka struct {
	Format Format
	// Partitions and Replicas are for the topics that are created. Zero leaves them to the brokers.
	Partitions, Replicas int
	NoCreate             bool
	Timeout              time.Duration
}

// Format is how a change is written as a message.
type Format struct {
	Kind FormatKind
	// These are Debezium's.
	NoSchemas, DecimalStrings bool
}

// FormatKind is a FORMAT without its options.
type FormatKind uint8

// In the order of FORMAT's keywords.
const (
	Debezium FormatKind = iota
	JSON
	XML
)

// What REPERROR knows a change by that cannot become a message. They are the
// SQLSTATEs for an exceeded limit and for a bad value.
const (
	TooLarge   = "54000"
	Unwritable = "22000"
)

// Topic is a topic's name, in which ${schemaName} and ${tableName} stand for
// those of the TARGET. The zero Topic joins the two with a dot.
type Topic string

// For returns the name for one table.
func (t Topic) For(schema, table string) string {
	if t == "" {
		return schema + "." + table
	}
	return strings.NewReplacer("${schemaName}", schema, "${tableName}", table).Replace(string(t))
}

// TopicSyntax words what IsTopicName asks for.
const TopicSyntax = "a topic's name has up to 249 ASCII letters, digits, dots, underscores and hyphens"

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// IsTopicName reports whether Kafka allows the name.
func IsTopicName(name string) bool { return topicName.MatchString(name) && name != "." && name != ".." }
