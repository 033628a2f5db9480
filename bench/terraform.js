const { cpSync, existsSync, writeFileSync } = require('node:fs');
const { join, resolve } = require('node:path');
const { exec } = require('./measure');

const PROVIDER_VERSION = '1.31.0';

/** A conda environment with Terraform and its OpenStack provider. */
async function findPrefix() {
  if (process.env.BENCH_TERRAFORM_PREFIX) return resolve(process.env.BENCH_TERRAFORM_PREFIX);
  const prefix = join(__dirname, '..', '.cache', 'terraform');
  if (existsSync(join(prefix, 'bin', 'terraform'))) return prefix;
  console.log(`Installing Terraform from conda-forge into ${prefix}...`);
  const packages = ['terraform', `terraform-provider-openstack=${PROVIDER_VERSION}`];
  await exec('micromamba', ['create', '-y', '-p', prefix, '-c', 'conda-forge', ...packages]).catch((cause) => {
    throw new Error('Install micromamba, or set BENCH_TERRAFORM_PREFIX to a conda environment with Terraform.', {
      cause,
    });
  });
  return prefix;
}

/** Has Terraform create servers, and returns the function that has it destroy them. */
async function createServers(stage, lab, count) {
  const prefix = await findPrefix();
  const settings = join(stage.folder, 'terraformrc');
  const mirror = JSON.stringify(join(prefix, 'plugins'));
  writeFileSync(settings, `provider_installation {\n  filesystem_mirror {\n    path = ${mirror}\n  }\n}\n`);
  const env = { ...lab.credentials, HOME: stage.folder, CHECKPOINT_DISABLE: '1', TF_CLI_CONFIG_FILE: settings };
  const terraform = (...args) =>
    exec(join(prefix, 'bin', 'terraform'), args, { cwd: stage.folder, env: { ...env, TF_INPUT: '0' } });
  const { terraform_version: version } = JSON.parse((await terraform('version', '-json')).stdout);
  stage.peer = `Terraform ${version} (OpenStack provider ${PROVIDER_VERSION})`;

  cpSync(join(__dirname, 'servers.tf'), join(stage.folder, 'servers.tf'));
  writeFileSync(join(stage.folder, 'terraform.tfvars.json'), JSON.stringify({ how_many: count }));
  await terraform('init');
  await terraform('apply', '-auto-approve', `-parallelism=${count}`);
  return () => terraform('destroy', '-auto-approve');
}

module.exports = { createServers };
