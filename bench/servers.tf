# The provider takes its credentials from OS_* variables.
terraform {
  required_providers {
    openstack = {
      source  = "hashicorp/openstack"
      version = "= 1.31.0"
    }
  }
}

variable "how_many" {
  type = number
}

resource "openstack_compute_instance_v2" "doomed" {
  count     = var.how_many
  name      = format("bench-%02d", count.index)
  flavor_id = "1"
  image_id  = "11111111-1111-4111-8111-111111111111"
}
