variable "subnets" {
  type = map(string)
}

variable "replicas" {
  type = number
}

module "service" {
  source   = "../../modules/service"
  subnet   = var.subnets["a"]
  replicas = var.replicas
}

output "addresses" {
  value = module.service.addresses
}
