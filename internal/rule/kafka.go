package rule

// Kafka is what a Replicat's file says about a Kafka target.
type Kafka struct{}
