const { cpSync, existsSync, mkdtempSync, writeFileSync } = require('node:fs');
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
    throw new Error('Install micromamba, or set BENCH_TERRAFORM_PREFIX (see docs/performance.md).', { cause });
  });
  return prefix;
}

/** Returns a function that makes an initialised copy of one of the configurations, and gives its `terraform`. */
async function openTerraform(stage, lab) {
  const prefix = await findPrefix();
  const settings = join(stage.folder, 'terraformrc');
  const mirror = JSON.stringify(join(prefix, 'plugins'));
  writeFileSync(settings, `provider_installation {\n  filesystem_mirror {\n    path = ${mirror}\n  }\n}\n`);
  const env = { ...lab.credentials, HOME: stage.folder, CHECKPOINT_DISABLE: '1', TF_CLI_CONFIG_FILE: settings };
  const inFolder =
    (cwd) =>
    (...args) =>
      exec(join(prefix, 'bin', 'terraform'), args, { cwd, env: { ...env, TF_INPUT: '0' } });
  const { terraform_version: version } = JSON.parse((await inFolder(stage.folder)('version', '-json')).stdout);
  stage.peer = `Terraform ${version} with its OpenStack provider ${PROVIDER_VERSION}`;

  return async (configuration, variables) => {
    const folder = mkdtempSync(join(stage.folder, 'terraform-'));
    cpSync(join(__dirname, 'terraform', configuration), folder, { recursive: true });
    writeFileSync(join(folder, 'terraform.tfvars.json'), JSON.stringify(variables));
    await inFolder(folder)('init');
    return inFolder(folder);
  };
}

module.exports = { openTerraform };
