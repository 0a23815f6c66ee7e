package paramfile

var kafkaParameters []keyword

func (p *parser) concludeKafka() {}
